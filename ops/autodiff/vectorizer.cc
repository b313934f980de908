#include "ops/autodiff/vectorizer.h"

#include <map>

#include "frontend/provenance.h"
#include "ops/autodiff/region_copier.h"
#include "ops/primitives/all_reduce.h"
#include "ops/primitives/control.h"
#include "ops/primitives/math.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/type_rules.h"

namespace sluice::autodiff {
namespace {

using primitive::Broadcast;
using primitive::Reshape;
using primitive::Transpose;

template <typename List>
List With(typename List::value_type first, List list) {
  list.insert(list.begin(), first);
  return list;
}

Dims Shifted(Dims axes) {
  for (int64_t& axis : axes) ++axis;
  return axes;
}

// One node, of whose inputs at least one differs from element to element.
struct Batched {
  const Node& node;
  Size count;
  std::vector<Value> inputs;  // Those that vary have the batch as a further, first axis.

  bool Varies(size_t i) const { return inputs[i].rank() > node.inputs[i].rank(); }
  Sizes SizesOfOne(size_t i) const { return SizesOf(node.inputs[i]); }
  Sizes result() const { return With(count, SizesOf({&node, 0})); }

  // With the batch axis, even if it does not vary.
  Value Whole(size_t i) const { return Broadcast(inputs[i], With(count, SizesOfOne(i))); }
  // The same, with that axis joined to the next.
  Value Joined(size_t i) const {
    Sizes sizes = SizesOfOne(i);
    sizes[0] *= count;
    return Reshape(Whole(i), sizes);
  }
  // Ready to broadcast against the result.
  Value Aligned(size_t i) const {
    Sizes sizes = SizesOfOne(i);
    sizes.insert(sizes.begin(), node.types[0].shape.rank() - sizes.size(), 1);
    return Varies(i) ? Reshape(inputs[i], With(count, sizes)) : inputs[i];
  }

  // The node's op on other operands, with some attributes replaced.
  Value Again(const std::vector<Value>& operands, const Attributes& changes = {}) const {
    Attributes attributes = node.attributes;
    for (const auto& [name, attribute] : changes.entries()) attributes.Set(name, attribute);
    return Apply(*node.op, {operands.begin(), operands.end()}, std::move(attributes));
  }
  template <typename Operand>
  std::vector<Value> All(Operand operand) const {
    std::vector<Value> operands;
    for (size_t i = 0; i < inputs.size(); ++i) operands.push_back(std::invoke(operand, *this, i));
    return operands;
  }
};

// A rule gives an empty value if it does not apply.
using Rule = Value (*)(const Batched&);

Value AlongNextAxis(const Batched& op) {
  return op.Again(op.All(&Batched::Whole), {{kAxisAttr, op.node.attributes.Get(kAxisAttr) + 1}});
}

// For an op that treats the first axis of all its operands as a batch.
Value InLongerBatch(const Batched& op) {
  return Reshape(op.Again(op.All(&Batched::Joined)), op.result());
}

Value WithSharedFilter(const Batched& op) {
  if (op.Varies(1)) return {};
  Sizes sizes = SizesOf({&op.node, 0});
  sizes[0] *= op.count;
  Attributes changes;
  if (op.node.attributes.Has(primitive::kResultSizesAttr))
    changes.Set(primitive::kResultSizesAttr, sizes);
  return Reshape(op.Again({op.Joined(0), op.inputs[1]}, changes), op.result());
}

// The right-hand matrix that all share is used once, on more rows.
Value MatMulRule(const Batched& op) {
  if (op.Varies(1)) return InLongerBatch(op);
  const Sizes a = op.SizesOfOne(0);
  const Value rows = Reshape(Transpose(op.inputs[0], {1, 0, 2, 3}), {a[0], op.count * a[1], a[2]});
  return Transpose(Reshape(op.Again({rows, op.inputs[1]}), {a[0], op.count, a[1], op.result()[3]}),
                   {1, 0, 2, 3});
}

Value GatherRule(const Batched& op) {
  if (op.Varies(0)) return InLongerBatch(op);
  const Sizes one = SizesOf({&op.node, 0});
  const Value indices = Reshape(Transpose(op.inputs[1], {1, 0, 2}), {one[0], op.count * one[2]});
  return Transpose(
      Reshape(op.Again({op.inputs[0], indices}), {one[0], one[1], op.count, one[2], one[3]}),
      {2, 0, 1, 3, 4});
}

Value ScatterRule(const Batched& op) {
  const Value indices = op.Whole(1);
  const Value rows = primitive::SizeLike(indices, op.SizesOfOne(0)[0]);
  const Value starts =
      Reshape(primitive::Iota(*indices.node()->store, op.count) * rows, {op.count, 1});
  const Value places = Where((indices >= 0) & (indices < rows), indices + starts, -1);
  return Reshape(
      op.Again({op.Joined(0), Reshape(places, {ElementCount(SizesOf(places))}), op.Joined(2)}),
      op.result());
}

Value SliceRule(const Batched& op) {
  return primitive::Slice(op.inputs[0], With(0, op.node.attributes.Get(primitive::kStartsAttr)),
                          With(1, op.node.attributes.Get(primitive::kStridesAttr)), op.result());
}

Value PadRule(const Batched& op) {
  if (op.Varies(1)) return {};
  return primitive::Pad(op.inputs[0], op.inputs[1],
                        With(0, op.node.attributes.Get(primitive::kLowAttr)),
                        With(0, op.node.attributes.Get(primitive::kHighAttr)));
}

Value ByRule(const Batched& op) {
  static const auto* const rules = new std::map<std::string, Rule>{
      {"arg_reduce", AlongNextAxis},
      {"arg_sort", InLongerBatch},
      {"broadcast", [](const Batched& op) { return Broadcast(op.Aligned(0), op.result()); }},
      {"concat", AlongNextAxis},
      {"convolution", WithSharedFilter},
      {"convolution_input_gradient", WithSharedFilter},
      {"cumulative", InLongerBatch},
      {"gather", GatherRule},
      {"matmul", MatMulRule},
      {"overlap_add", AlongNextAxis},
      {"pad", PadRule},
      {"reduce",
       [](const Batched& op) {
         return op.Again(op.inputs, {{primitive::kAxesAttr,
                                      Shifted(op.node.attributes.Get(primitive::kAxesAttr))}});
       }},
      {"reroute", [](const Batched& op) { return op.Again(op.All(&Batched::Whole)); }},
      {"reshape", [](const Batched& op) { return Reshape(op.inputs[0], op.result()); }},
      {"scatter", ScatterRule},
      {"slice", SliceRule},
      {"transpose",
       [](const Batched& op) {
         return Transpose(op.inputs[0],
                          With(0, Shifted(op.node.attributes.Get(primitive::kPermutationAttr))));
       }},
      {"windows", AlongNextAxis},
  };
  if (op.node.op->traits.kind == Kind::kElementwise) return op.Again(op.All(&Batched::Aligned));
  const auto rule = rules->find(op.node.op->name);
  return rule != rules->end() ? rule->second(op) : Value();
}

// What has no rule is taken an element at a time.
Value ByLoop(NodeStore& store, const Batched& op) {
  const Value count = primitive::SizeValue(store, op.count);
  primitive::LoopBuilder loop(count > 0);
  const Value results = loop.CarryZeros(op.node.types[0].dtype, op.result());
  const Value one = op.Again(op.All([&](const Batched&, size_t i) {
    return op.Varies(i) ? primitive::ElementAt(op.inputs[i], loop.iteration()) : op.inputs[i];
  }));
  loop.SetSuccessor(results, primitive::WithElement(results, loop.iteration(), one));
  loop.Finish(loop.iteration() + 1 < count);
  return loop.ResultOf(results);
}

}  // namespace

bool CanVectorize(const Region& function) {
  const auto is_real = [](DType dtype) {
    return dtype != kC64 && dtype != kString && dtype != DType::kUnknown;
  };
  return std::ranges::all_of(function.nodes, [&](const Node* node) {
    return node->regions.empty() && !node->op->is_observable &&
           node->op != &primitive::AllReduceOp() &&
           std::ranges::all_of(node->types, is_real, &TensorType::dtype);
  });
}

std::vector<Value> Vectorize(NodeStore& store, const Region& function,
                             const std::vector<Value>& batches, Size count) {
  RegionCopier copier(store);
  for (size_t i = 0; i < batches.size(); ++i) copier.SetCopy(function.arguments[i], batches[i]);
  for (const Node* node : function.nodes) {
    Batched op = {*node, count};
    bool varies = false;
    for (const Value input : node->inputs) {
      op.inputs.push_back(copier.CopyOf(input));
      varies |= op.Varies(op.inputs.size() - 1);
    }
    if (!varies) {
      copier.CopyNodes({.nodes = {node}}, /*with_effects=*/true);
      continue;
    }
    const ContextChange on_behalf = OnBehalfOf(store, node->origin, ProvenanceOf(node->provenance));
    if (node->op->role == Role::kEffect) {
      op.inputs[0] = primitive::AllTrue(op.inputs[0]);
      store.Apply(
          {.op = node->op, .inputs = op.inputs, .attributes = node->attributes, .outputs = 0});
    } else {
      const Value result = ByRule(op);
      copier.SetCopy({node, 0}, result.node() != nullptr ? result : ByLoop(store, op));
    }
  }
  std::vector<Value> results;
  for (const Value result : function.results)
    results.push_back(Broadcast(copier.CopyOf(result), With(count, SizesOf(result))));
  return results;
}

}  // namespace sluice::autodiff
