#include "runtime/data/host_ops.h"

#include "absl/cleanup/cleanup.h"
#include "executor/tracing.h"
#include "ops/data/recording.h"
#include "runtime/data/host_plan.h"
#include "runtime/data/input_check.h"

namespace sluice::data {
namespace {

const Node& HandleOf(const Node& node) { return *node.inputs[0].node(); }

// Compiled code has only the node's word for them.
void CheckResults(const Node& node, const std::vector<Tensor>& results) {
  const auto fits = [](const Tensor& result, const TensorType& type) {
    return result.dtype() == type.dtype && type.shape.Admits(result.dims());
  };
  if (std::ranges::equal(results, node.types, fits)) return;
  std::vector<FeatureType> declared;
  for (const auto& [dtype, shape] : node.types) declared.push_back({"", dtype, shape});
  CheckParts(TypesOf(results), declared, "the node");
}

std::vector<Tensor> DequeueBatch(Op op, const Tensor& count, QueueState& queue,
                                 Transaction& transaction) {
  const std::array most = {count.Cast(kI64).item<int64_t>()};
  CheckNumbers(op, most);
  if (most[0] > 0)
    return Stack(queue.Take(op == Op::kDequeueMany ? most[0] : 1, most[0], transaction));
  std::vector<Tensor> empty;
  for (const auto& [name, dtype, shape] : queue.types()) {
    Dims dims = shape.SizesOr(0);
    dims.insert(dims.begin(), 0);
    empty.push_back(Tensor::Zeros(dtype, dims));
  }
  return empty;
}

// The operands have been checked.
void ForEachElement(const Node& enqueue, std::vector<Tensor> operands,
                    absl::FunctionRef<void(Parts)> put) {
  if (OpOf(enqueue) == Op::kEnqueue) return put(ToParts(std::move(operands)));
  Parts row;
  for (const Tensor& array : operands) row.push_back(Part::FirstRow(array));
  for (int64_t index = 0; index < operands[0].dims()[0]; ++index) {
    for (Part& part : row) part = part.Row(index);
    put(row);
  }
}

}  // namespace

HostOps::HostOps(SessionServices session, StepGate& gate, WarningLog& warnings)
    : gate_(gate), warnings_(warnings), pipelines_(std::move(session)) {
  StartNewHistory();
}

void HostOps::StartNewHistory() {
  static std::atomic<uint64_t> histories = 0;
  history_ = ++histories;
}

std::vector<Tensor> HostOps::Perform(const Node& node, std::vector<Tensor> operands,
                                     const std::vector<Request::Feed>& feeds) {
  const TraceSpan span(node.name);
  std::optional<Transaction> own;  // For a profile, which performs ops outside any run.
  Transaction& transaction =
      Transaction::Current() != nullptr ? *Transaction::Current() : own.emplace(gate_);
  try {
    std::vector<Tensor> results;
    if (IsEnqueue(node)) {
      Enqueue(node, std::move(operands), transaction);
      results = {true};
    } else {
      transaction.Wait([&] { results = Dispatch(node, operands, feeds, transaction); });
    }
    CheckResults(node, results);
    return results;
  } catch (const Error& error) {
    std::vector<Diagnostic> diagnostics = error.diagnostics();
    Diagnostic& own =
        diagnostics.back().code == "closed-queue" ? diagnostics.back() : diagnostics[0];
    if (own.code == "closed-queue") own.subjects.push_back(SubjectOf(node, "asked for them"));
    if (own.subjects.empty()) own = Blame(node, own);
    throw Error(std::move(diagnostics));
  }
}

std::vector<Tensor> HostOps::Dispatch(const Node& node, const std::vector<Tensor>& operands,
                                      const std::vector<Request::Feed>& feeds,
                                      Transaction& transaction) {
  const Op op = OpOf(node).value();
  if (op == Op::kNext) return Next(HandleOf(node), transaction);
  if (op == Op::kInitialize) {
    Initialize(node, feeds, /*only_if_first=*/false);
    return {true};
  }
  QueueState& queue = QueueOf(HandleOf(node));
  switch (op) {
    case Op::kDequeue:
      return ToTensors(queue.Take(1, 1, transaction).front());
    case Op::kDequeueMany:
    case Op::kDequeueUpTo:
      return DequeueBatch(op, operands[0], queue, transaction);
    case Op::kClose:
      queue.Close({node.name, node.site}, node.attributes.Get(kCancelAttr));
      return {true};
    case Op::kSize:
      return {static_cast<int32_t>(queue.size())};
    default:
      return {queue.is_closed()};
  }
}

void HostOps::Initialize(const Node& initializer, const std::vector<Request::Feed>& feeds,
                         bool only_if_first) {
  HandleCount(initializer);
  IteratorState& state = IteratorOf(HandleOf(initializer));
  const auto fingerprint = std::make_shared<Fingerprint>();
  state.Initialize(
      pipelines_.Build(*initializer.inputs[1].node(), feeds, state.seek_index(), *fingerprint),
      fingerprint, only_if_first);
}

std::vector<Tensor> HostOps::Next(const Node& iterator, Transaction& transaction) {
  IteratorState& state = IteratorOf(iterator);
  if (!state.is_initialized()) {
    const Node* initializer = AutomaticInitializerOf(iterator);
    if (initializer == nullptr) throw Error(UninitializedIterator(iterator));
    Initialize(*initializer, {}, /*only_if_first=*/true);
  }
  if (std::optional<std::vector<Tensor>> element = state.Next(transaction))
    return *std::move(element);
  throw Error(
      Diagnostic{.code = "end-of-data",
                 .message = absl::StrFormat("the iterator `%s` is at the end of its data, after %s",
                                            iterator.name, CountOf(state.taken(), "element")),
                 .help = "to go on, repeat the dataset, or run the iterator's initialiser again"});
}

void HostOps::CheckEnqueue(const Node& node, const std::vector<TensorType>& operands) try {
  const std::vector<FeatureType>& declared = QueueOf(HandleOf(node)).types();
  if (OpOf(node) == Op::kEnqueue) return CheckParts(operands, declared, "the queue");
  std::vector<FeatureType> arrays;
  std::vector<TensorType> rows;
  for (const auto& [dtype, shape] : operands) {
    arrays.push_back(
        {rows.size() < declared.size() ? declared[rows.size()].name : "", dtype, shape});
    rows.push_back({dtype, WithoutFirstAxis(shape)});
  }
  CheckSameRows(arrays);
  CheckParts(rows, declared, "the queue");
} catch (const Error& error) {
  throw Error(Blame(node, error.diagnostics().front()));
}

// Once a run has enqueued, it can no longer be undone, and so it has to finish: for a snapshot, and
// when it is interrupted with elements in hand that would be lost.
bool HostOps::MakeRoom(QueueState::Delivery& delivery, Transaction& transaction) {
  if (!transaction.has_enqueued()) {
    transaction.Wait([&] { delivery.Reserve(); });
    return true;
  }
  try {
    delivery.Reserve(&awaited_pauses_);
    return true;
  } catch (const Error&) {
    if (!transaction.has_loans()) throw;
    return false;
  }
}

void HostOps::Enqueue(const Node& node, std::vector<Tensor> operands, Transaction& transaction) {
  QueueState::Delivery delivery(QueueOf(HandleOf(node)));
  CheckEnqueue(node, TypesOf(operands));
  transaction.BeginEnqueue(node);
  bool waits = true;
  ForEachElement(node, std::move(operands), [&](Parts element) {
    waits = waits && MakeRoom(delivery, transaction);
    delivery.Put(std::move(element));
    transaction.NoteEnqueued(node);
  });
}

void HostOps::EnqueueLast(const Node& node, Transaction& transaction,
                          absl::FunctionRef<std::vector<Tensor>()> operands) {
  QueueState::Delivery delivery(QueueOf(HandleOf(node)));
  MakeRoom(delivery, transaction);
  std::vector<Tensor> tensors = operands();
  CheckEnqueue(node, TypesOf(tensors));
  ForEachElement(node, std::move(tensors),
                 [&](Parts element) { delivery.Put(std::move(element)); });
}

std::unique_lock<StepGate> HostOps::Pause() {
  ++awaited_pauses_;
  const absl::Cleanup done = [&] { --awaited_pauses_; };
  {
    const std::scoped_lock lock(mutex_);
    for (auto& [node, queue] : queues_) queue.Wake();
  }
  return std::unique_lock(gate_);
}

// When the process forked, those threads could only have been waiting for data or for room.
void HostOps::ForgetOtherThreads() {
  std::construct_at(&gate_);
  for (auto& [node, iterator] : iterators_) iterator.ForgetOtherThreads();
  for (auto& [node, queue] : queues_) queue.ForgetOtherThreads();
}

void HostOps::NoteFailure(const std::vector<const Node*>& ops, const Error& error) {
  for (const Node* node : ops) {
    if (!IsEnqueue(*node) || node->inputs.empty()) continue;
    if (OpOf(HandleOf(*node)) == Op::kQueue && !HandleOf(*node).defect)
      QueueOf(HandleOf(*node)).NoteFailure(error);
  }
}

IteratorState& HostOps::IteratorOf(const Node& iterator) {
  const std::scoped_lock lock(mutex_);
  return iterators_[&iterator];
}

QueueState& HostOps::QueueOf(const Node& queue) {
  const std::scoped_lock lock(mutex_);
  return queues_.try_emplace(&queue, queue, warnings_).first->second;
}

}  // namespace sluice::data
