#pragma once

#include <map>
#include <mutex>
#include <vector>

#include "compiler/request.h"
#include "runtime/data/iterator_state.h"
#include "runtime/data/pipeline_builder.h"
#include "runtime/data/queue_state.h"

namespace sluice::data {

// A session's iterators and queues, and the ops on them. Any of those may wait, so their caller
// holds no lock.
class HostOps {
 public:
  explicit HostOps(SessionState& session) : pipelines_(session) {}

  // `operands` are its inputs after the handles. An initialiser's dataset is given `feeds`.
  std::vector<Tensor> Perform(const Node& node, std::vector<Tensor> operands,
                              const std::vector<Request::Feed>& feeds);

  // For an enqueue that is done in parts. Both throw unless the queue takes such operands.
  void CheckEnqueue(const Node& node, const std::vector<TensorType>& operands);
  void Deliver(const Node& node, std::vector<Tensor> operands, QueueState::Delivery& delivery);

  // Tells the queues that these ops were to fill.
  void NoteFailure(const std::vector<const Node*>& ops, const Error& error);

  // They stay where they are for the life of the session.
  IteratorState& IteratorOf(const Node& iterator);
  QueueState& QueueOf(const Node& queue);

 private:
  std::vector<Tensor> Dispatch(const Node& node, std::vector<Tensor> operands,
                               const std::vector<Request::Feed>& feeds);
  void Initialize(const Node& initializer, const std::vector<Request::Feed>& feeds,
                  bool only_if_first);
  std::vector<Tensor> Next(const Node& iterator);

  PipelineBuilder pipelines_;
  std::mutex mutex_;
  std::map<const Node*, QueueState> queues_;
  std::map<const Node*, IteratorState> iterators_;  // Their threads stop before the rest goes.
};

}  // namespace sluice::data
