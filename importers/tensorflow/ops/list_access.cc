#include "importers/tensorflow/ops/list_access.h"

#include "core/elements.h"
#include "importers/tensorflow/ops/arguments.h"
#include "ops/array.h"
#include "ops/math.h"
#include "ops/primitives/primitives.h"
#include "ops/reduction.h"
#include "ops/slicing.h"
#include "ops/type_rules.h"

namespace sluice::tensorflow {
namespace {

NodeStore& GraphOf(const List& list) { return *list.length.node()->store; }

int64_t KnownLength(const List& list) { return GraphOf(list).Known(list.length).item<int32_t>(); }

void CheckIndices(const List& list, Value indices) {
  if (const std::optional<Tensor> length = ConstantOf(list.length))
    return primitive::AssertInRange(indices, length->item<int32_t>());
  primitive::Assert(All((indices >= 0) & (indices < list.length)), "index-out-of-range",
                    "an index lies outside a list; the index and the length are",
                    {indices, list.length});
}

// Whether they are 0, 1, 2, ..., so that a slice will do.
bool AreFirstPositions(Value indices) {
  const std::optional<Tensor> known = indices.rank() == 1 ? ConstantOf(indices) : std::nullopt;
  return known && Elements<int64_t>(*known) == AxisRange(0, known->size());
}

Value AsRows(Value x, int64_t rows, const List& list) {
  return primitive::Reshape(x, {rows, ElementCount(list.element_shape.sizes())});
}

Value AsPositions(Value indices) {
  return primitive::Reshape(Cast(indices, kI64), {ElementCount(SizesOf(indices))});
}

// Reads without a check.
Value Fetch(const List& list, Value indices, const Shape& shape) {
  List model = list;
  model.length = GraphOf(list).Constant(0);
  model = model.Stored(shape);
  Dims sizes = model.element_shape.sizes();
  if (indices.rank() == 1) sizes.insert(sizes.begin(), indices.shape()[0].size());
  if (list.repeated)
    return indices.rank() == 0 ? *list.repeated : BroadcastTo(*list.repeated, sizes);
  if (!list.has_items())
    return BroadcastTo(GraphOf(list).Constant(Tensor::Zeros(list.dtype, {})), sizes);
  if (AreFirstPositions(indices) && sizes[0] <= list.capacity())
    return Slice(list.items, 0, {0, sizes[0]});
  const Value table = primitive::Reshape(
      list.items, {1, 1, list.capacity(), ElementCount(model.element_shape.sizes())});
  return primitive::Reshape(primitive::Gather(table, ExpandDims(AsPositions(indices), 0)), sizes);
}

// Writes without a check.
List Put(List list, Value indices, Value items, Combine combine) {
  const int64_t count = ElementCount(SizesOf(indices));
  const Value rows =
      primitive::Scatter(AsRows(list.items, list.capacity(), list), AsPositions(indices),
                         AsRows(items, count, list), combine == Combine::kAdd ? "add" : "replace");
  list.items = primitive::Reshape(rows, SizesOf(list.items));
  return list;
}

void RequireItemType(const List& list, Value item) {
  if (item.dtype() == list.dtype) return;
  Fail("type-mismatch", "a list of %s cannot hold %s", ToString(list.dtype), ToString(item.type()));
}

// The same value at the top level, if it is there already or is an integer constant.
std::optional<Value> OutsideRegions(Value value) {
  if (value.node()->region == nullptr) return value;
  const std::optional<Tensor> known = IsInteger(value.dtype()) ? ConstantOf(value) : std::nullopt;
  if (!known) return std::nullopt;
  const ContextChange top = AtTopLevel(*value.node()->store);
  return value.node()->store->Constant(*known);
}

// With `items` and a new length. In a loop the room for that comes later.
List Lengthened(List list, const Shape& shape, Value length) {
  if (!VariesWithIteration(length)) {
    const Tensor known = GraphOf(list).Known(length);
    list = list.Stored(shape, known.item<int32_t>());
    list.length = GraphOf(list).Constant(known);
    return list;
  }
  if (VariesWithIteration(list.length)) list.length = GraphOf(list).Constant(0);
  list = list.Stored(shape);
  list.length = length;
  list.needs_room = true;
  primitive::Assert(length <= list.capacity(), "unsupported-dynamic-shape",
                    "a list has grown further than could be foreseen, to", {length});
  return list;
}

}  // namespace

List NewList(DType dtype, const Shape& element_shape, Value length) {
  if (dtype == DType::kUnknown)
    Fail("unsupported-dtype", "only lists of numbers and bools are supported");
  const Tensor known = length.node()->store->Known(OfRank(length, 0, "the length"));
  if (known.item<int32_t>() < 0)
    Fail("invalid-argument", "a list cannot have %d elements", known.item<int32_t>());
  return {dtype, element_shape, length.node()->store->Constant(known)};
}

List ListOfRows(Value rows) {
  RequireMinimumRank(rows.type(), 1, "the tensor");
  const Dims sizes = SizesOf(rows);
  if (!std::in_range<int32_t>(sizes[0])) Fail("invalid-shape", "a list would be too long");
  List list = NewList(rows.dtype(), Dims(sizes.begin() + 1, sizes.end()),
                      rows.node()->store->Constant(static_cast<int32_t>(sizes[0])));
  if (sizes[0] > 0) list.items = rows;
  return list;
}

Value ReadItems(const List& list, Value indices, const Shape& shape) {
  CheckIndices(list, indices);
  return Fetch(list, indices, shape);
}

List WriteItems(List list, Value indices, Value items, Combine combine) {
  RequireItemType(list, items);
  RequireMinimumRank(items.type(), indices.rank(), "the elements");
  const Dims sizes = SizesOf(items);
  OfSizes(indices, Dims(sizes.begin(), sizes.begin() + indices.rank()), "the indices");
  const Shape shape = Dims(sizes.begin() + indices.rank(), sizes.end());
  const bool was_unset = !list.has_items() && !list.repeated;
  list = list.is_growable && ElementCount(SizesOf(indices)) > 0
             ? Lengthened(list, shape, Maximum(list.length, Max(indices) + 1))
             : list.Stored(shape);
  CheckIndices(list, indices);
  if ((was_unset || combine == Combine::kReplace) && AreFirstPositions(indices) &&
      sizes[0] == list.capacity()) {
    list.items = items;
    return list;
  }
  return Put(list, indices, items, combine);
}

Value AllItems(const List& list, const Shape& shape) {
  return Fetch(list, GraphOf(list).Constant(Tensor::Vector(AxisRange(0, KnownLength(list)))),
               shape);
}

std::vector<Value> JoinedItems(const List& list, const Shape& shape) {
  const Value all = AllItems(list, shape);
  if (all.rank() < 2) Fail("shape-mismatch", "a list of scalars cannot be concatenated");
  const Dims sizes = SizesOf(all);
  Dims joined(sizes.begin() + 1, sizes.end());
  joined[0] *= sizes[0];
  return {Reshape(all, joined), GraphOf(list).Constant(Tensor::Vector(Dims(sizes[0], sizes[1])))};
}

List Pushed(List list, Value item) {
  RequireItemType(list, item);
  const Value position = list.length;
  if (const std::optional<Value> same = list.has_items() ? std::nullopt : OutsideRegions(item)) {
    const std::optional<Tensor> length = ConstantOf(position);
    if (list.repeated ? AreSame(*list.repeated, *same) : length && length->item<int32_t>() == 0) {
      list.element_shape = MergeElementShapes(list.element_shape, item.shape());
      list.repeated = same;
      list.length = position + 1;
      return list;
    }
  }
  return Put(Lengthened(list, item.shape(), position + 1), position, item, Combine::kReplace);
}

Value Pop(List& list, const Shape& shape) {
  primitive::Assert(list.length > 0, "index-out-of-range", "an empty list is popped");
  list.length = list.length - 1;
  return Fetch(list, list.length, shape);
}

List SumOfLists(const List& a, const List& b) {
  if (a.dtype != b.dtype || KnownLength(a) != KnownLength(b))
    Fail("shape-mismatch", "only lists of one type and length can be added");
  if (!a.has_items() && !a.repeated) return b;
  if (!b.has_items() && !b.repeated) return a;
  List sum = a.Stored(b.element_shape, b.capacity());
  const List other = b.Stored(a.element_shape, sum.capacity());
  // The gradient of a read is a list with one element set. Adding all of that in each iteration
  // would make a backward loop quadratic.
  for (const auto& [sparse, dense] : {std::pair(other, sum), std::pair(sum, other)}) {
    const Node* write = sparse.items.node();
    if (write->op->name == "reshape") write = write->inputs[0].node();
    if (write->op->name == "scatter" && primitive::IsZeros(write->inputs[0]) &&
        SizesOf(write->inputs[1]) == Dims{1})
      return Put(dense, write->inputs[1], write->inputs[2], Combine::kAdd);
  }
  sum.items += other.items;
  return sum;
}

}  // namespace sluice::tensorflow
