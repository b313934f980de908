#include "ops/nn/key_value_cache.h"

#include "frontend/effects.h"
#include "frontend/state_ops.h"
#include "ops/array.h"
#include "ops/assignment.h"
#include "ops/debugging.h"
#include "ops/indexing.h"
#include "ops/nn/layer_builder.h"
#include "ops/primitives/math.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/type_rules.h"
#include "ops/sizing.h"

namespace sluice {
namespace {

TensorType InferWrite(const Inference& op) {
  RequireSameDType(std::array{op[0], op[1]});
  if (!MayAgree(WithDim(op[0].shape, -2, op[2].shape[0]), op[1].shape)) {
    Fail("shape-mismatch", "cannot put %s into a cache of %s, at %s positions", ToString(op[1]),
         ToString(op[0]), ToString(op[2].shape[0]));
  }
  return op[0];
}

// `Advance` has checked the positions. A later check would keep the write from being in place.
Value ExpandWrite(const Expansion& op) {
  const Sizes sizes = SizesOf(op[0]);
  const Size tables = Product(sizes, 0, sizes.size() - 2);
  const Size capacity = sizes.end()[-2];
  const Size count = tables * SizeAt(op[2], 0);
  const Value rows = ExpandDims(primitive::Iota(op.store, tables) * int64_t{capacity}, 1) + op[2];
  return primitive::Reshape(
      primitive::Scatter(primitive::Reshape(op[0], {tables * capacity, sizes.back()}),
                         primitive::Reshape(rows, {count}),
                         primitive::Reshape(op[1], {count, sizes.back()}), Combine::kReplace),
      sizes);
}

const OpDef& kWrite = RegisterComposite("CacheWrite", {}, InferWrite, ExpandWrite);

}  // namespace

KeyValueCache::KeyValueCache(Graph graph, int64_t batch, int64_t capacity, Location location)
    : graph_(std::move(graph)), batch_(batch), capacity_(capacity) {
  AddState("cache_length", {kI64, {}}, location);
}

Variable KeyValueCache::AddState(std::string_view name, const TensorType& type, Location location) {
  // In a scope that shares variables, two caches must still be two.
  const ContextChange unshared(NodeStore::Of(graph_),
                               [](BuildContext& context) { context.shared_numbers = nullptr; });
  return variables_.emplace_back(AddVariable(NodeStore::Of(graph_), name, type, [] { return 0; },
                                             {.trainable = false}, location,
                                             {{kTransientAttr, true}}));
}

Value KeyValueCache::Advance(Value x, Location location) {
  positions_ = nn::BuildLayer({"advance"}, {x}, location, [&](nn::LayerBuilder&) {
    nn::RequirePositive(batch_, "a cache's batch");
    nn::RequirePositive(capacity_, "a cache's capacity");
    RequireMinimumRank(x.type(), 2, "the steps");
    const Value start = internal::ReadInOrder(variables_[0], location);
    const Value end = Add(start, SizeAlong(x, 1, location), location);
    const Effect check =
        Assert(LessEqual(end, capacity_, location),
               absl::StrFormat("the key-value cache has room for %s, and this run needs more",
                               CountOf(capacity_, "step")),
               {end}, location);
    end_ = internal::AssignInOrder(variables_[0], After({check}, end, location), location);
    return After({end_}, Add(start, Positions(x, 1, location), location), location);
  });
  return positions_;
}

Effect KeyValueCache::Reset(Location location) const {
  std::vector<Effect> writes;
  for (const Variable& variable : variables_)
    writes.emplace_back(internal::AssignInOrder(variable, 0, location));
  return Group(writes, location);
}

Value KeyValueCache::positions() const {
  if (positions_.node() != nullptr) return positions_;
  throw Error(Diagnostic{.code = "invalid-argument",
                         .message = "the key-value cache has no room for these steps yet",
                         .help = "call its `Advance` once, before the attention layers"});
}

Value KeyValueCache::Append(std::string_view name, Value steps, Location location) {
  RequireMinimumRank(steps.type(), 3, "what a cache holds");
  const Shape shape = WithDim(WithDim(steps.shape(), 0, batch_), -2, capacity_);
  if (!shape.is_static())
    Fail("shape-mismatch", "a cache must know the heads and the depth of %s",
         ToString(steps.type()));
  const Variable kept = AddState(name, {steps.dtype(), shape}, location);
  return internal::AssignInOrder(
      kept,
      Apply(kWrite, {internal::ReadInOrder(kept, location), steps, positions()}, {}, location),
      location);
}

Value KeyValueCache::Mask(bool is_causal, Location location) const {
  const Value slots = Range(graph_, 0, capacity_, 1, location);
  if (is_causal) return LessEqual(slots, ExpandDims(positions(), 1, location), location);
  return ExpandDims(Less(slots, end_, location), 0, location);
}

}  // namespace sluice
