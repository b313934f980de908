#pragma once

#include <memory>
#include <vector>

#include "absl/status/status.h"
#include "ops/data/queue.h"
#include "runtime/session/session.h"

namespace sluice {

// Keeps a queue filled, with one thread for each of `enqueues`, which runs it again and again.
//
//   QueueRunner runner(session, queue, {queue.Enqueue(iterator.Next())});
//
// It closes the queue when all have met the end of their data, or at once when one fails. A run
// that then finds too few elements reports that failure first.
class QueueRunner {
 public:
  QueueRunner(const Session& session, const Queue& queue, const std::vector<Effect>& enqueues,
              Location location = Location::current());
  // Stops.
  ~QueueRunner();
  QueueRunner(const QueueRunner&) = delete;
  QueueRunner& operator=(const QueueRunner&) = delete;

  // Both wait for the threads, and give the first failure. `Stop` cancels their runs first.
  absl::Status Join();
  absl::Status Stop();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace sluice
