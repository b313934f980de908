// How a run gets into a `Trace`, from wherever below the session its parts are done.

#pragma once

#include <chrono>
#include <cstdint>
#include <string_view>
#include <vector>

#include "executor/program.h"
#include "executor/trace.h"

namespace sluice {

// While it lives, what this thread does is recorded. It joins the trace at the end, as finding the
// kernels' source lines takes time that is no part of the run.
class TracedRun {
 public:
  using Clock = std::chrono::steady_clock;

  // With no trace, nothing is recorded, even within a run that has one.
  explicit TracedRun(Trace* trace);
  ~TracedRun();
  TracedRun(const TracedRun&) = delete;
  TracedRun& operator=(const TracedRun&) = delete;

  // Null unless this thread is being traced.
  static TracedRun* Current();

  // Returns the number by which the first of the segment's launches is known.
  size_t AddLaunchesOf(const Segment& segment);
  void RecordLaunch(size_t number, Clock::time_point start, Clock::time_point end) noexcept;
  void RecordSpan(std::string_view name, Clock::time_point start) noexcept;

 private:
  struct Event {
    size_t subject;  // A launch's number, or the index of a span's name.
    Clock::time_point start;
    Clock::time_point end;
  };

  void JoinTrace();

  Trace* trace_;
  TracedRun* outer_;
  Clock::time_point start_;
  std::vector<Launch> launches_;
  std::vector<Event> launch_events_;
  std::vector<std::string> span_names_;
  std::vector<Event> span_events_;
};

// A stretch of a run that is not a kernel, such as compiling. It is recorded if the run is traced.
class TraceSpan {
 public:
  // The name must outlive it.
  explicit TraceSpan(std::string_view name) : name_(name) {
    if (run_ != nullptr) start_ = TracedRun::Clock::now();
  }
  ~TraceSpan() {
    if (run_ != nullptr) run_->RecordSpan(name_, start_);
  }
  TraceSpan(const TraceSpan&) = delete;
  TraceSpan& operator=(const TraceSpan&) = delete;

 private:
  TracedRun* run_ = TracedRun::Current();
  std::string_view name_;
  TracedRun::Clock::time_point start_;
};

}  // namespace sluice
