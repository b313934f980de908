#include "frontend/control_flow.h"

#include <algorithm>

#include "frontend/control_ops.h"
#include "frontend/state_ops.h"

namespace sluice {
namespace {

const OpDef& kCond = RegisterOp({.name = "Cond", .role = Role::kBranch});
const OpDef& kSwitch = RegisterOp({.name = "Switch", .role = Role::kBranch});
// A branch with no alternative. The backward pass of a branch computes it again.
const OpDef& kRecompute = RegisterOp({.name = "Recompute", .role = Role::kBranch});
const OpDef& kWhile =
    RegisterOp({.name = "While", .attributes = {kCarriedAttr}, .role = Role::kLoop});
const OpDef& kScan = RegisterOp({.name = "Scan",
                                 .attributes = {kCarriedAttr, kReverseScanAttr, kVectorizedAttr},
                                 .role = Role::kLoop});

bool IsPoisoned(const TensorType& type) { return type.dtype == DType::kUnknown; }

// Runs `check`, and adds the lines of the values that it was about to its error.
template <typename Check>
void Concerning(const std::vector<std::pair<Value, std::string>>& values, const Check& check) {
  try {
    check();
  } catch (const Error& error) {
    Diagnostic diagnostic = error.diagnostics().front();
    for (const auto& [value, role] : values) {
      diagnostic.subjects.push_back(SubjectOf(*value.node(), ToString(value.type()) + ", " + role));
    }
    throw Error(diagnostic);
  }
}

void CheckResults(NodeStore& store, Region& region) {
  const ContextChange inside = InRegion(store, &region);
  for (const Value result : region.results) store.CheckUsable(result);
}

// What is known of a value that is either `a` or `b`.
TensorType Either(const TensorType& a, const TensorType& b) {
  if (IsPoisoned(a) || IsPoisoned(b)) return {};
  const bool has_ranks = a.shape.has_rank() && b.shape.has_rank();
  if (a.dtype != b.dtype || (has_ranks && a.shape.rank() != b.shape.rank())) {
    Fail(a.dtype != b.dtype ? "type-mismatch" : "shape-mismatch",
         "one branch gives %s and another %s", ToString(a), ToString(b));
  }
  if (!has_ranks) return {a.dtype};
  std::vector<Dim> dims = a.shape.dims();
  for (int axis = 0; axis < a.shape.rank(); ++axis) {
    if (dims[axis] != b.shape[axis]) dims[axis] = Dim();
  }
  return {a.dtype, dims};
}

Types InferBranches(NodeStore& store, const std::vector<Region*>& regions) {
  if (regions.empty()) Fail("invalid-argument", "a switch needs at least one branch");
  const std::vector<Value>& first = regions[0]->results;
  Types types = TypesOf(first);
  for (Region* region : regions) {
    CheckResults(store, *region);
    if (region->results.size() != first.size()) {
      Fail("invalid-argument", "one branch gives %s and another %d",
           CountOf(std::ssize(first), "result"), region->results.size());
    }
    for (size_t i = 0; i < first.size(); ++i) {
      Concerning({{first[i], "from one branch"}, {region->results[i], "from the other"}},
                 [&] { types[i] = Either(types[i], region->results[i].type()); });
    }
  }
  return types;
}

std::vector<Value> RecordBranches(const OpDef& op, Value selector,
                                  const std::vector<internal::Branch>& branches,
                                  Location location) {
  if (selector.node() == nullptr) return {Value()};
  NodeStore& store = *selector.node()->store;
  Call call = {.op = &op, .inputs = {selector}, .location = location};
  std::vector<std::vector<Operand>> results;
  for (const internal::Branch& branch : branches) {
    const ContextChange inside = InRegion(store, call.regions.emplace_back(&store.AddRegion()));
    results.push_back(branch());
    if (results.back().empty()) results.back().emplace_back(true);
    call.outputs = std::max(call.outputs, static_cast<int>(results.back().size()));
  }
  for (size_t i = 0; std::cmp_less(i, call.outputs); ++i) {
    std::vector<Operand> alternatives;
    for (const std::vector<Operand>& each : results) {
      if (i < each.size()) alternatives.push_back(each[i]);
    }
    for (size_t branch = 0; branch < results.size(); ++branch) {
      if (i >= results[branch].size()) continue;
      call.regions[branch]->results.push_back(
          store.Materialize(results[branch][i], CommonDType(alternatives), location));
    }
  }
  call.infer = [&] {
    if (&op != &kSwitch) {
      CheckPredicate(selector.type());
    } else if (!IsInteger(selector.dtype()) || !selector.shape().Admits({})) {
      Fail("type-mismatch", "a switch takes a scalar integer, not %s", ToString(selector.type()));
    }
    return InferBranches(store, call.regions);
  };
  return store.Apply(call);
}

// A loop's node, while its regions are recorded.
class LoopRecorder {
 public:
  LoopRecorder(NodeStore& store, const OpDef& op, const std::vector<Operand>& initial,
               Location location)
      : store_(store),
        call_{
            .op = &op, .attributes = {{kCarriedAttr, std::ssize(initial)}}, .location = location} {
    for (const Operand& each : initial)
      carried_.push_back(store.Materialize(each, CommonDType({each}), location));
    call_.inputs = carried_;
  }

  Call& call() { return call_; }

  // Adds a region, and runs `record` in it on the carried values.
  template <typename Record>
  void AddRegion(const Record& record) {
    Region& region = *call_.regions.emplace_back(&store_.AddRegion());
    const ContextChange inside = InRegion(store_, &region);
    for (const Value initial : carried_) store_.AddArgument(initial.type(), call_.location);
    record(region, std::vector(region.arguments));
  }

  void SetSuccessors(Region& body, const std::vector<Operand>& next) {
    successors_ = next.size();
    for (size_t i = 0; i < next.size() && i < carried_.size(); ++i) {
      body.results.push_back(store_.Materialize(next[i], carried_[i].dtype(), call_.location));
    }
  }

  Types InferCarried() const {
    Region& body = *call_.regions[0];
    CheckResults(store_, body);
    if (successors_ != carried_.size()) {
      Fail("invalid-argument", "the loop carries %s, but its body gives %d",
           CountOf(std::ssize(carried_), "value"), successors_);
    }
    Types types;
    for (size_t i = 0; i < carried_.size(); ++i) {
      const Value next = body.results[i];
      if (!IsPoisoned(next.type()))
        Concerning({{carried_[i], "before the loop"}, {next, "after an iteration"}},
                   [&] { CheckCarried(i, carried_[i].type(), next.type()); });
      types.push_back(Either(carried_[i].type(), next.type()));
    }
    return types;
  }

 private:
  NodeStore& store_;
  Call call_;
  std::vector<Value> carried_;
  size_t successors_ = 0;
};

TensorType ElementOf(const TensorType& sequence) {
  if (!sequence.shape.has_rank()) return sequence;
  if (sequence.shape.rank() == 0) return {};
  return {sequence.dtype,
          std::vector(sequence.shape.dims().begin() + 1, sequence.shape.dims().end())};
}

Dim CommonLength(const std::vector<Value>& sequences) {
  if (sequences.empty()) Fail("invalid-argument", "a scan needs at least one sequence");
  Dim length;
  for (const Value sequence : sequences) {
    if (sequence.rank() == 0)
      Fail("shape-mismatch", "the sequence `%s` is a scalar", sequence.name());
    const Dim own = sequence.shape()[0];
    if (length.is_known() && own.is_known() && own != length) {
      Fail("shape-mismatch", "the sequences have %d and %d elements", length.size(), own.size());
    }
    if (own.is_known() || length == Dim()) length = own;
  }
  return length;
}

Value ChooseByPhase(NodeStore& store, const Operand& training, const Operand& inference,
                    DType dtype, Location location) {
  const auto branch = [&](const Operand& result) {
    return [&] { return store.Materialize(result, dtype, location); };
  };
  return Cond(TrainingPhase(store, "InTrainPhase", location), branch(training), branch(inference),
              location);
}

Scanned RecordScan(
    const std::vector<Operand>& initial, const std::vector<Value>& sequences,
    const std::function<ScanStep(const std::vector<Value>&, const std::vector<Value>&)>& step,
    const Attributes& attributes, Location location) {
  std::vector<Operand> operands(sequences.begin(), sequences.end());
  operands.insert(operands.end(), initial.begin(), initial.end());
  NodeStore* store = StoreOf(operands);
  if (store == nullptr) return {.state = std::vector<Value>(initial.size())};
  LoopRecorder loop(*store, kScan, initial, location);
  Call& call = loop.call();
  call.inputs.insert(call.inputs.end(), sequences.begin(), sequences.end());
  for (const auto& [name, attribute] : attributes.entries()) call.attributes.Set(name, attribute);
  std::vector<Value> outputs;
  loop.AddRegion([&](Region& region, const std::vector<Value>& carried) {
    std::vector<Value> elements;
    for (const Value sequence : sequences)
      elements.push_back(store->AddArgument(ElementOf(sequence.type()), location));
    const ScanStep results = step(carried, elements);
    loop.SetSuccessors(region, results.state);
    for (const Operand& output : results.outputs)
      outputs.push_back(store->Materialize(output, CommonDType({output}), location));
    region.results.insert(region.results.end(), outputs.begin(), outputs.end());
  });
  call.outputs = static_cast<int>(initial.size() + outputs.size());
  call.infer = [&] {
    const Dim length = CommonLength(sequences);
    Types types = loop.InferCarried();
    for (const Value output : outputs) {
      std::vector<Dim> dims = output.shape().dims();
      dims.insert(dims.begin(), length);
      types.push_back(output.shape().has_rank() ? TensorType{output.dtype(), dims} : output.type());
    }
    return types;
  };
  const std::vector<Value> results = store->Apply(call);
  const auto middle = results.begin() + std::ssize(initial);
  return {{results.begin(), middle}, {middle, results.end()}};
}

}  // namespace

const OpDef& WhileOp() { return kWhile; }

const OpDef& RecomputeOp() { return kRecompute; }

size_t ChosenBranch(const Tensor& selector, size_t count) {
  if (selector.dtype() == kBool) return selector.item<bool>() ? 0 : count - 1;
  return std::min<uint64_t>(selector.Cast(kU64).item<uint64_t>(), count - 1);
}

void CheckPredicate(const TensorType& type) {
  if (type.dtype == kBool && type.shape.Admits({})) return;
  throw Error(
      Diagnostic{.code = type.dtype == kBool ? "shape-mismatch" : "type-mismatch",
                 .message = "a condition must be a scalar bool, not " + ToString(type),
                 .help = type.dtype == kBool
                             ? "reduce it with `All` or `Any`, or choose by element with `Where`"
                             : ""});
}

void CheckCarried(size_t index, const TensorType& initial, const TensorType& next) {
  const bool has_ranks = initial.shape.has_rank() && next.shape.has_rank();
  if (initial.dtype == next.dtype && (!has_ranks || initial.shape.rank() == next.shape.rank()))
    return;
  Fail(initial.dtype == next.dtype ? "shape-mismatch" : "type-mismatch",
       "the loop's carried value %d starts as %s, but becomes %s", index, ToString(initial),
       ToString(next));
}

std::vector<Value> internal::Cond(Value predicate, const Branch& if_true, const Branch& if_false,
                                  Location location) {
  return RecordBranches(kCond, predicate, {if_true, if_false}, location);
}

std::vector<Value> Switch(Value index, const std::vector<Case>& cases, Location location) {
  std::vector<internal::Branch> branches;
  for (const Case& each : cases) branches.push_back(each.branch());
  return RecordBranches(kSwitch, index, branches, location);
}

std::vector<Value> internal::While(const std::vector<Operand>& initial, const LoopBody& condition,
                                   const LoopBody& body, Location location) {
  NodeStore* store = StoreOf(initial);
  if (store == nullptr) return std::vector<Value>(initial.size());
  LoopRecorder loop(*store, kWhile, initial, location);
  Call& call = loop.call();
  loop.AddRegion([&](Region& region, const std::vector<Value>& carried) {
    const std::vector<Operand> results = condition(carried);
    if (results.size() == 1) region.condition = store->Materialize(results[0], kBool, location);
  });
  loop.AddRegion([&](Region& region, const std::vector<Value>& carried) {
    loop.SetSuccessors(region, body(carried));
  });
  std::ranges::reverse(call.regions);
  call.outputs = static_cast<int>(initial.size());
  call.infer = [&] {
    const Value again = call.regions[1]->condition;
    {
      const ContextChange inside = InRegion(*store, call.regions[1]);
      store->CheckUsable(again);
    }
    if (!IsPoisoned(again.type()))
      Concerning({{again, "the condition"}}, [&] { CheckPredicate(again.type()); });
    return loop.InferCarried();
  };
  return store->Apply(call);
}

Scanned Scan(
    const std::vector<Operand>& initial, const std::vector<Value>& sequences,
    const std::function<ScanStep(const std::vector<Value>&, const std::vector<Value>&)>& step,
    ScanOptions options, Location location) {
  return RecordScan(initial, sequences, step, {{kReverseScanAttr, options.reverse}}, location);
}

Value Scan(const Operand& initial, Value sequence, const std::function<Operand(Value, Value)>& step,
           ScanOptions options, Location location) {
  if (sequence.node() == nullptr) return {};
  NodeStore& store = *sequence.node()->store;
  const auto keep_each = [&](const std::vector<Value>& state, const std::vector<Value>& elements) {
    const Value next = store.Materialize(step(state[0], elements[0]), state[0].dtype(), location);
    return ScanStep{{next}, {next}};
  };
  const DType dtype = IsTypedNumber(initial) ? CommonDType({initial}) : sequence.dtype();
  const std::vector<Operand> start = {store.Materialize(initial, dtype, location)};
  return Scan(start, std::vector{sequence}, keep_each, options, location).outputs[0];
}

Value Map(Value sequence, const std::function<Operand(Value)>& function, Location location) {
  if (sequence.node() == nullptr) return {};
  const auto step = [&](const std::vector<Value>&, const std::vector<Value>& elements) {
    return ScanStep{.outputs = {function(elements[0])}};
  };
  return Scan(std::vector<Operand>(), std::vector{sequence}, step, {}, location).outputs[0];
}

std::vector<Value> Vmap(const std::vector<Value>& batches, const internal::Block& function,
                        Location location) {
  const auto step = [&](const std::vector<Value>&, const std::vector<Value>& elements) {
    const std::vector<Value> results = function(elements);
    return ScanStep{.outputs = {results.begin(), results.end()}};
  };
  return RecordScan({}, batches, step, {{kReverseScanAttr, false}, {kVectorizedAttr, true}},
                    location)
      .outputs;
}

Value Vmap(Value batch, const std::function<Value(Value)>& function, Location location) {
  const auto of_one = [&](const std::vector<Value>& x) { return std::vector{function(x[0])}; };
  return batch.node() != nullptr ? Vmap(std::vector{batch}, of_one, location)[0] : batch;
}

std::vector<Value> Recompute(const std::vector<Value>& inputs, const internal::Block& block,
                             Location location) {
  NodeStore* store = StoreOf({inputs.begin(), inputs.end()});
  if (store == nullptr) return block(inputs);
  const auto record = [&] {
    const std::vector<Value> results = block(inputs);
    return std::vector<Operand>(results.begin(), results.end());
  };
  return RecordBranches(kRecompute, store->Constant(true, location), {record}, location);
}

Value Recompute(Value x, const std::function<Value(Value)>& block, Location location) {
  const auto of_one = [&](const std::vector<Value>& inputs) {
    return std::vector{block(inputs[0])};
  };
  return Recompute(std::vector{x}, of_one, location)[0];
}

Value InTrainPhase(const Operand& training, const Operand& inference, Location location) {
  NodeStore* store = StoreOf({training, inference});
  return store != nullptr ? ChooseByPhase(*store, training, inference,
                                          CommonDType({training, inference}), location)
                          : Value();
}

Operand internal::InTrainPhase(const Operand& training, const Operand& inference,
                               Location location) {
  const Operand& wider =
      CommonDType({training}) == CommonDType({training, inference}) ? training : inference;
  return NodeStore::Deferred(wider, [=](NodeStore& store, DType dtype) {
    return ChooseByPhase(store, training, inference, dtype, location);
  });
}

}  // namespace sluice
