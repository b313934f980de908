#include "importers/tensorflow/regions.h"

#include <set>

#include "frontend/control_ops.h"
#include "importers/tensorflow/ops/registry.h"

namespace sluice::tensorflow {
namespace {

const OpDef& kBranch = RegisterOp({.name = "tf.Branch", .role = Role::kBranch});

bool IsSame(Value a, Value b) { return KeyOf(a) == KeyOf(b); }

// An input without a type would poison the whole node, though only one output may need it.
Value Typed(Emitter& emitter, const Task& task, Value value) {
  if (value.dtype() != DType::kUnknown) return value;
  Node node = Forwarding({value});
  node.types = {{kBool}};
  return {&emitter.AddHelper(task, "input", node), 0};
}

const Node& AddOwner(Emitter& emitter, const Task& task, Node node, bool is_own) {
  return is_own ? emitter.AddOwn(task, std::move(node))
                : emitter.AddHelper(task, "flow", std::move(node));
}

}  // namespace

void BranchBuilder::AddRegion(const std::function<std::vector<Wire>()>& build) {
  const std::map<int, Value> before = emitter_.arrays();
  Region& region = emitter_.store().AddRegion();
  const ContextChange inside = InRegion(emitter_.store(), &region);
  std::vector<Wire> results = build();
  if (!regions_.empty() && results.size() != regions_[0].results.size())
    Fail("invalid-node", "the branches give different numbers of results");
  regions_.push_back({&region, std::move(results), std::exchange(emitter_.arrays(), before)});
}

Emitted BranchBuilder::Finish(Value selector, bool is_own) {
  Node node = {.op = &kBranch, .inputs = {Typed(emitter_, task_, selector)}};
  std::vector<Wire> outputs;
  const auto add_output = [&](const std::function<Wire(size_t)>& result_of) {
    std::optional<Wire> common;
    DType dtype = DType::kUnknown;
    for (size_t i = 0; i < regions_.size(); ++i) {
      const Wire result = result_of(i);
      regions_[i].region->results.push_back(result.value);
      if (IsSame(result.value, emitter_.absent())) continue;
      if (dtype == DType::kUnknown) dtype = result.value.dtype();
      common = !common || common->HasStateOf(result) ? result : Wire();
    }
    node.types.push_back({dtype});
    outputs.push_back(common.value_or(Wire()));
  };
  for (size_t k = 0; k < regions_[0].results.size(); ++k)
    add_output([&](size_t i) { return regions_[i].results[k]; });
  for (const auto& [region, wire] : exports_)
    add_output([&](size_t i) { return i == region ? wire : Wire{emitter_.absent()}; });
  const size_t visible = outputs.size();

  std::map<int, Value>& arrays = emitter_.arrays();
  std::set<int> changed;
  for (const Alternative& alternative : regions_) {
    node.regions.push_back(alternative.region);
    for (const auto& [array, list] : alternative.arrays) {
      if (!arrays.contains(array) || !IsSame(arrays.at(array), list)) changed.insert(array);
    }
  }
  for (const int array : changed) {
    add_output([&](size_t i) {
      const std::map<int, Value>& own = regions_[i].arrays;
      return Wire{own.contains(array) ? own.at(array) : emitter_.absent()};
    });
  }
  const Node& branch = AddOwner(emitter_, task_, std::move(node), is_own);
  for (int i = 0; i < std::ssize(outputs); ++i) outputs[i].value = {&branch, i};
  for (size_t i = visible; const int array : changed) arrays[array] = outputs[i++].value;
  outputs.resize(visible);
  return {&branch, outputs};
}

Emitted EmitLoop(Emitter& emitter, const Task& task, const Loop& loop, int arrays_per_handle,
                 bool is_own) {
  const std::map<int, Value> before = emitter.arrays();
  std::set<int> arrays;
  for (const std::vector<Wire>* wires : {&loop.initial, &loop.captured}) {
    for (const Wire& wire : *wires) {
      for (int i = 0; i < arrays_per_handle && wire.array != Wire::kNoArray; ++i)
        arrays.insert((wire.array / arrays_per_handle * arrays_per_handle) + i);
    }
  }
  Node node = {.op = &WhileOp()};
  for (const Wire& wire : loop.initial) node.inputs.push_back(Typed(emitter, task, wire.value));
  for (const int array : arrays) {
    if (!before.contains(array))
      Fail("unsupported-control-flow", "an array is used outside the loop that makes it");
    node.inputs.push_back(before.at(array));
  }
  for (const Value input : node.inputs) node.types.push_back({input.dtype()});
  node.attributes.Set(kCarriedAttr, std::ssize(node.inputs));
  const size_t count = loop.initial.size();
  const auto is_unchanged = [&](size_t i) {
    return loop.is_unchanged[i] || loop.initial[i].is_handle();
  };

  // Adds the arguments of the current region, and gives what it sees of the loop's values.
  const auto enter = [&](Region& region) {
    for (const TensorType& type : node.types) emitter.AddArgument(task, region, type);
    emitter.arrays() = before;
    for (size_t i = count; const int array : arrays)
      emitter.arrays()[array] = region.arguments[i++];
    std::vector<Wire> wires = loop.initial;
    for (size_t i = 0; i < count; ++i) {
      if (!is_unchanged(i)) wires[i] = {region.arguments[i]};
    }
    return wires;
  };
  Region& body = emitter.store().AddRegion();
  Region& condition = emitter.store().AddRegion();
  node.regions = {&body, &condition};
  {
    const ContextChange inside = InRegion(emitter.store(), &condition);
    condition.condition = loop.condition(enter(condition));
    for (size_t i = count; const int array : arrays) {
      if (!IsSame(emitter.arrays().at(array), condition.arguments[i++]))
        Fail("unsupported-control-flow", "a loop's condition changes an array or a stack");
    }
  }
  {
    const ContextChange inside = InRegion(emitter.store(), &body);
    const std::vector<Wire> next = loop.body(enter(body));
    if (next.size() != count) {
      Fail("invalid-node", "the loop carries %s, but its body gives %d",
           CountOf(static_cast<int64_t>(count), "value"), next.size());
    }
    for (size_t i = 0; i < count; ++i) {
      if (loop.initial[i].is_handle() && !next[i].HasStateOf(loop.initial[i]) &&
          !next[i].value.node()->defect)
        Fail("unsupported-control-flow", "a loop swaps one variable or array for another");
      body.results.push_back(is_unchanged(i) ? node.inputs[i] : next[i].value);
    }
    for (const int array : arrays) body.results.push_back(emitter.arrays().at(array));
  }

  Emitted emitted = AsEmitted(AddOwner(emitter, task, std::move(node), is_own));
  emitter.arrays() = before;
  for (size_t i = count; const int array : arrays) {
    if (!IsSame(body.results[i], body.arguments[i]))
      emitter.arrays()[array] = emitted.outputs[i].value;
    ++i;
  }
  emitted.outputs.resize(count);
  for (size_t i = 0; i < count; ++i) {
    if (!loop.initial[i].is_handle()) continue;
    const Value value = emitted.outputs[i].value;
    (emitted.outputs[i] = loop.initial[i]).value = value;
  }
  return emitted;
}

}  // namespace sluice::tensorflow
