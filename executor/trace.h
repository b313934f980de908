#pragma once

#include <cstdint>
#include <memory>
#include <string>

namespace sluice {

// When each kernel of some runs started and ended, for Perfetto or Chrome's tracing page.
//
//   Trace trace;
//   absl::StatusOr<Fetched> out = session.Run(feeds, {loss}, {train}, {.trace = &trace});
//   absl::Status written = WriteFile("step.json", trace.ToJson());
//
// A run does the same with a trace as without. Any number of runs may add to one, from any threads
// and sessions, and it may outlive their graphs.
class Trace {
 public:
  // Launches past the limit are only counted, so that a long loop cannot use up the memory.
  explicit Trace(int64_t max_launches = 1'000'000);
  ~Trace();
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;

  // The runs that have ended, in the Trace Event Format.
  std::string ToJson() const;
  int64_t launches_left_out() const;

 private:
  friend class TracedRun;
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace sluice
