#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <vector>

#include "compiler/check/request.h"
#include "core/concurrency/forking.h"
#include "runtime/data/iterator_state.h"
#include "runtime/data/pipeline_builder.h"
#include "runtime/data/queue_state.h"
#include "runtime/warnings/warning_log.h"

namespace sluice::data {

// A session's iterators and queues, and the ops on them. Any of those may wait, so their caller
// holds no variable's lock.
class HostOps {
 public:
  HostOps(SessionServices session, StepGate& gate, WarningLog& warnings);

  // `operands` are its inputs after the handles. An initialiser's dataset is given `feeds`.
  std::vector<Tensor> Perform(const Node& node, std::vector<Tensor> operands,
                              const std::vector<Request::Feed>& feeds);

  // Throws unless the queue takes such operands.
  void CheckEnqueue(const Node& node, const std::vector<TensorType>& operands);
  // Waits for room for one element, and then computes the operands and adds all that they hold.
  void EnqueueLast(const Node& node, Transaction& transaction,
                   absl::FunctionRef<std::vector<Tensor>()> operands);

  // While the result lives, each run that uses iterators or queues has either had all its effects
  // or none. See `Transaction`.
  std::unique_lock<StepGate> Pause();

  // Tells the queues that these ops were to fill.
  void NoteFailure(const std::vector<const Node*>& ops, const Error& error);

  // Names the session's line of states. No two sessions share one, and a restore starts a new one.
  uint64_t history() const { return history_; }
  void StartNewHistory();

  // They stay where they are for the life of the session.
  IteratorState& IteratorOf(const Node& iterator);
  QueueState& QueueOf(const Node& queue);

 private:
  std::vector<Tensor> Dispatch(const Node& node, const std::vector<Tensor>& operands,
                               const std::vector<Request::Feed>& feeds, Transaction& transaction);
  void Enqueue(const Node& node, std::vector<Tensor> operands, Transaction& transaction);
  // False if the elements are to go in without waiting any more.
  bool MakeRoom(QueueState::Delivery& delivery, Transaction& transaction);
  void Initialize(const Node& initializer, const std::vector<Request::Feed>& feeds,
                  bool only_if_first);
  std::vector<Tensor> Next(const Node& iterator, Transaction& transaction);
  void ForgetOtherThreads();

  StepGate& gate_;
  WarningLog& warnings_;
  std::atomic<int> awaited_pauses_ = 0;
  PipelineBuilder pipelines_;
  std::atomic<uint64_t> history_ = 0;
  std::mutex mutex_;
  std::map<const Node*, QueueState> queues_;
  std::map<const Node*, IteratorState> iterators_;  // Their threads stop before the rest goes.
  ForkHandler after_fork_{[this] { ForgetOtherThreads(); }};
};

}  // namespace sluice::data
