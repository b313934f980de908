#include "runtime/session/queue_runner.h"

#include <mutex>
#include <system_error>
#include <thread>

#include "frontend/node_store.h"
#include "runtime/data/host_ops.h"
#include "runtime/session/public_call.h"
#include "runtime/session/session_state.h"

namespace sluice {
namespace {

// What is wrong with a queue that has no state is reported by the runs that use it.
void Tell(const Session& session, const Queue& queue, void (data::QueueState::*method)()) {
  const Node* node = queue.handle().node();
  if (node == nullptr || node->defect || node->store != &NodeStore::Of(session.graph())) return;
  PublicCall([&] {
    (SessionState::Of(session).host_ops().QueueOf(*node).*method)();
  }).IgnoreError();
}

}  // namespace

struct QueueRunner::State {
  void Produce(const Effect& enqueue) {
    absl::Status status;
    while (status.ok())
      status = session.Run({}, {}, {enqueue}, {.stop_token = stop.get_token()}).status();
    // An enqueue is cancelled by `Stop`, or by the closing of its queue.
    const bool has_failed = !IsEndOfData(status) && !absl::IsCancelled(status);
    if (!IsEndOfData(status)) Tell(session, queue, &data::QueueState::NoteCutShort);
    const std::scoped_lock lock(mutex);
    if (has_failed) failure.Update(status);
    if (--running == 0 || has_failed) failure.Update(session.CloseQueue(queue, failure, location));
    if (has_failed) stop.request_stop();
  }

  Session session;
  Queue queue;
  Location location;
  size_t running;
  std::stop_source stop;
  std::mutex mutex;
  absl::Status failure;
  std::vector<std::jthread> threads;
  // A forked child has none of them, and must not wait for them.
  ForkHandler after_fork{[this] { std::construct_at(&threads); }};
};

QueueRunner::QueueRunner(const Session& session, const Queue& queue,
                         const std::vector<Effect>& enqueues, Location location)
    : state_(new State{session, queue, location, enqueues.size()}) {
  Tell(session, queue, &data::QueueState::ReopenIfRestored);
  if (enqueues.empty()) state_->failure = session.CloseQueue(queue, absl::OkStatus(), location);
  try {
    for (const Effect& enqueue : enqueues)
      state_->threads.emplace_back(&State::Produce, state_.get(), enqueue);
  } catch (const std::system_error& error) {
    const std::scoped_lock lock(state_->mutex);
    state_->failure.Update(
        ToStatus({{.code = "no-thread",
                   .message = absl::StrFormat("the queue runner cannot start its threads: %s",
                                              error.what())}}));
    session.CloseQueue(queue, state_->failure, location).IgnoreError();
    state_->stop.request_stop();
  }
}

QueueRunner::~QueueRunner() { Stop().IgnoreError(); }

absl::Status QueueRunner::Join() {
  state_->threads.clear();
  return state_->failure;
}

absl::Status QueueRunner::Stop() {
  state_->stop.request_stop();
  return Join();
}

}  // namespace sluice
