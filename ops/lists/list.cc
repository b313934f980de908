#include "ops/lists/list.h"

#include <algorithm>

#include "frontend/dependencies.h"
#include "ops/array.h"
#include "ops/by_sizes.h"
#include "ops/primitives/type_rules.h"
#include "ops/slicing.h"

namespace sluice {
namespace {

constexpr Attr<bool> kRepeatedAttr("repeated", false);
constexpr Attr<Shape> kElementShapeAttr("element_shape");
constexpr Attr<Shape> kDeclaredShapeAttr("declared_shape");
constexpr Attr<bool> kIsGrowableAttr("is_growable");
constexpr Attr<bool> kNeedsRoomAttr("needs_room");
constexpr Attr<Dims> kPositionsAttr("positions", Presence::kOptional);

// Neither has an element type, so an op on tensors that is given one fails.
const OpDef& kList =
    RegisterOp({.name = "List",
                .attributes = {kDTypeAttr, kElementShapeAttr, kDeclaredShapeAttr, kIsGrowableAttr,
                               kNeedsRoomAttr, kRepeatedAttr, kPositionsAttr}});
const OpDef& kAbsent = RegisterOp({.name = "Absent"});

Value Bundle(NodeStore& store, Call call) {
  call.infer = [] { return TensorType{DType::kUnknown, {}}; };
  return store.Apply(std::move(call)).front();
}

// A tensor of `sizes`, with `filler` in the rows that are not given.
Value Rows(const std::map<int64_t, Value>& given, Value filler, Sizes sizes) {
  const int64_t count = sizes[0];
  if (given.empty()) return BroadcastToSizes(filler, sizes);
  std::vector<Operand> parts;
  int64_t done = 0;
  const auto fill_up_to = [&](int64_t row) {
    sizes[0] = row - done;
    if (row > done) parts.emplace_back(BroadcastToSizes(filler, sizes));
  };
  for (const auto& [row, element] : given) {
    fill_up_to(row);
    parts.emplace_back(ExpandDims(element, 0));
    done = row + 1;
  }
  fill_up_to(count);
  return Concat(parts, 0);
}

bool IsStatic(Value value) {
  const Dependencies sources({value}, {});
  return std::ranges::all_of(sources.nodes(),
                             [](const Node* node) { return node->op->evaluate != nullptr; });
}

}  // namespace

bool IsList(Value value) { return value.node()->op == &kList; }
bool IsAbsent(Value value) { return value.node()->op == &kAbsent; }
Value Absent(NodeStore& store) { return Bundle(store, {.op = &kAbsent}); }

List List::From(Value value) {
  if (!IsList(value)) Fail("type-mismatch", "a list is needed, not %s", ToString(value.type()));
  const Node& node = *value.node();
  List list = {.dtype = node.attributes.Get(kDTypeAttr),
               .element_shape = node.attributes.Get(kElementShapeAttr),
               .length = node.inputs[0],
               .declared_shape = node.attributes.Get(kDeclaredShapeAttr),
               .is_growable = node.attributes.Get(kIsGrowableAttr),
               .needs_room = node.attributes.Get(kNeedsRoomAttr)};
  if (node.attributes.Has(kRepeatedAttr)) {
    list.repeated = node.inputs[1];
  } else if (node.attributes.Has(kPositionsAttr)) {
    for (size_t i = 1; const int64_t position : node.attributes.Get(kPositionsAttr))
      list.separate[position] = node.inputs[i++];
  } else if (node.inputs.size() > 1) {
    list.items = node.inputs[1];
  }
  return list;
}

Value List::AsValue() const {
  Call call = {.op = &kList,
               .inputs = {length},
               .attributes = {{kDTypeAttr, dtype},
                              {kElementShapeAttr, element_shape},
                              {kDeclaredShapeAttr, declared_shape},
                              {kIsGrowableAttr, is_growable},
                              {kNeedsRoomAttr, needs_room}}};
  if (has_items()) call.inputs.push_back(items);
  if (repeated) {
    call.inputs.push_back(*repeated);
    call.attributes.Set(kRepeatedAttr, true);
  }
  Dims positions;
  for (const auto& [position, element] : separate) {
    positions.push_back(position);
    call.inputs.push_back(element);
  }
  if (!positions.empty()) call.attributes.Set(kPositionsAttr, positions);
  return Bundle(*length.node()->store, std::move(call));
}

List List::Stored(const Shape& shape, int64_t room) const {
  NodeStore& store = *length.node()->store;
  List stored = *this;
  if (dtype == DType::kUnknown)
    Fail("unsupported-dynamic-shape", "a list of lists or of optional values is used in a loop");
  stored.element_shape = MergeElementShapes(element_shape, shape);
  for (const auto& [position, element] : separate)
    stored.element_shape = MergeElementShapes(stored.element_shape, element.shape());
  if (!stored.element_shape.is_static()) {
    Fail("unsupported-dynamic-shape", "a list is read while its elements are only known to be %s",
         ToString(TensorType{dtype, stored.element_shape}));
  }
  Sizes sizes = stored.element_shape.symbolic_sizes();
  if (!has_items()) {
    const auto rows = std::max<int64_t>({room, store.Known(length).item<int32_t>(), 1});
    const Value filler = repeated ? *repeated : store.Constant(Tensor::Zeros(dtype, {}));
    sizes.insert(sizes.begin(), rows);
    stored.items = Rows(separate, filler, sizes);
    stored.repeated.reset();
    stored.separate.clear();
  } else if (room > capacity()) {
    const Dims low(sizes.size() + 1);
    Dims high = low;
    high[0] = room - capacity();
    stored.items = Pad(items, low, high, Tensor::Zeros(dtype, {}));
  }
  return stored;
}

List List::Separated() const {
  NodeStore& store = *length.node()->store;
  const Tensor count = store.Known(length);
  List list = {.dtype = dtype,
               .element_shape = declared_shape,
               .length = store.Constant(count),
               .separate = separate,
               .declared_shape = declared_shape,
               .is_growable = is_growable};
  for (int64_t i = 0; i < count.item<int32_t>() && (repeated || has_items()); ++i)
    list.separate[i] = repeated ? *repeated : Squeeze(Slice(items, 0, {i, i + 1}), {0});
  return list;
}

bool List::IsUniform() const {
  return dtype != DType::kUnknown && std::ranges::all_of(separate, [&](const auto& element) {
           return element.second.shape() == separate.begin()->second.shape();
         });
}

Shape MergeElementShapes(const Shape& a, const Shape& b) {
  if (!a.has_rank() || !b.has_rank()) return a.has_rank() ? a : b;
  std::vector<Dim> dims;
  for (int axis = 0; axis < a.rank() && a.rank() == b.rank(); ++axis) {
    if (const std::optional<Dim> dim = Unify(a[axis], b[axis])) dims.push_back(*dim);
  }
  if (a.rank() != b.rank() || std::ssize(dims) != a.rank()) {
    Fail("unsupported-dynamic-shape", "a list's elements must have one shape, not both %s and %s",
         ToString(a), ToString(b));
  }
  return dims;
}

std::optional<Tensor> ConstantOf(Value value) {
  return IsStatic(value) ? std::optional(value.node()->store->Known(value)) : std::nullopt;
}

std::optional<Sizes> SizesIn(Value value) {
  if (!IsSignedInteger(value.dtype()) || value.rank() > 1 || !IsStatic(value)) return std::nullopt;
  return value.node()->store->KnownSymbolically(value);
}

bool AreSame(Value a, Value b) {
  if (KeyOf(a) == KeyOf(b)) return true;
  if (const std::optional<Sizes> sizes = SizesIn(a))
    return a.type() == b.type() && sizes == SizesIn(b);
  const std::optional<Tensor> first = IsInteger(a.dtype()) ? ConstantOf(a) : std::nullopt;
  const std::optional<Tensor> second = first ? ConstantOf(b) : std::nullopt;
  return first && second && first->IdenticalTo(*second);
}

bool VariesWithIteration(Value value) {
  const Dependencies sources({value}, {});
  return std::ranges::any_of(sources.nodes(), [](const Node* node) {
    return node->op->role == Role::kArgument && node->region->owner == nullptr;
  });
}

}  // namespace sluice
