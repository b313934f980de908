#include "importers/common/list_access.h"

#include "core/elements.h"
#include "importers/common/arguments.h"
#include "ops/array.h"
#include "ops/by_sizes.h"
#include "ops/primitives/math.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/type_rules.h"
#include "ops/reduction.h"
#include "ops/slicing.h"

namespace sluice {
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
  return primitive::Reshape(x, {rows, ElementCount(list.element_shape.symbolic_sizes())});
}

Value AsPositions(Value indices) {
  return primitive::Reshape(Cast(indices, kI64), {ElementCount(SizesOf(indices))});
}

bool IsOutsideRegions(const List& list) { return GraphOf(list).context().region == nullptr; }

// Of a list whose elements are separate. One that is not set is like those that are.
Value ElementAt(const List& list, int64_t position, const Shape& shape) {
  if (const auto entry = list.separate.find(position); entry != list.separate.end())
    return entry->second;
  // A check fails the run for a position that is out of range.
  if (!list.separate.empty() && (position < 0 || position >= KnownLength(list)))
    return list.separate.begin()->second;
  if (list.dtype == DType::kUnknown) return Absent(GraphOf(list));
  Shape known = MergeElementShapes(list.element_shape, shape);
  if (!known.is_static() && !list.IsUniform()) {
    Fail("shape-mismatch", "element %d of a list was never set, and the others differ in shape",
         position);
  }
  if (!known.is_static()) known = list.Stored(shape).element_shape;
  return BroadcastToSizes(GraphOf(list).Constant(Tensor::Zeros(list.dtype, {})),
                          known.symbolic_sizes());
}

Value FetchSeparate(const List& list, Value indices, const Shape& shape) {
  const Dims positions = Elements<int64_t>(GraphOf(list).Known(indices));
  if (indices.rank() == 0) return ElementAt(list, positions[0], shape);
  if (positions.empty())
    return Slice(ExpandDims(ElementAt(list, /*position=*/-1, shape), 0), 0, {0, 0});
  std::vector<Operand> elements;
  for (const int64_t position : positions) elements.emplace_back(ElementAt(list, position, shape));
  return Stack(elements);
}

// Reads without a check.
Value Fetch(List list, Value indices, const Shape& shape) {
  if (!list.IsUniform() || (!list.separate.empty() && ConstantOf(indices)))
    return FetchSeparate(list, indices, shape);
  if (!list.separate.empty()) list = list.Stored(shape);
  List model = list;
  model.length = GraphOf(list).Constant(0);
  model = model.Stored(shape);
  Sizes sizes = model.element_shape.symbolic_sizes();
  if (indices.rank() == 1) sizes.insert(sizes.begin(), indices.shape()[0].size());
  if (list.repeated)
    return indices.rank() == 0 ? *list.repeated : BroadcastToSizes(*list.repeated, sizes);
  if (!list.has_items())
    return BroadcastToSizes(GraphOf(list).Constant(Tensor::Zeros(list.dtype, {})), sizes);
  if (AreFirstPositions(indices) && sizes[0] <= list.capacity())
    return SliceBySizes(list.items, 0, 0, sizes[0]);
  const Value table = primitive::Reshape(
      list.items, {1, 1, list.capacity(), ElementCount(model.element_shape.symbolic_sizes())});
  return primitive::Reshape(primitive::Gather(table, ExpandDims(AsPositions(indices), 0)), sizes);
}

// Writes without a check.
List Put(List list, Value indices, Value items, Combine combine) {
  const int64_t count = ElementCount(SizesOf(indices));
  const Value rows = primitive::Scatter(AsRows(list.items, list.capacity(), list),
                                        AsPositions(indices), AsRows(items, count, list), combine);
  list.items = primitive::Reshape(rows, SizesOf(list.items));
  return list;
}

void RequireItemType(const List& list, Value item) {
  if (item.dtype() == list.dtype || list.dtype == DType::kUnknown) return;
  Fail("type-mismatch", "a list of %s cannot hold %s", ToString(list.dtype), ToString(item.type()));
}

// The same value at the top level, if it is there already or is an integer constant.
std::optional<Value> OutsideRegions(Value value) {
  if (value.node()->region == nullptr) return value;
  if (const std::optional<Sizes> sizes = SizesIn(value)) {
    NodeStore& store = *value.node()->store;
    const ContextChange top = AtTopLevel(store);
    return primitive::Reshape(primitive::SizesValue(store, *sizes, value.dtype()), SizesOf(value));
  }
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

// Whether an element of this shape can only be added to a list whose elements are separate. In a
// region that is left to fail, so that the region is followed as it runs.
bool Differs(const List& list, const Shape& shape) {
  if (list.dtype == DType::kUnknown) return true;
  if (list.is_unset() || !IsOutsideRegions(list)) return false;
  if (list.separate.empty()) return list.element_shape != shape;
  return !list.IsUniform() || list.separate.begin()->second.shape() != shape;
}

// An unrolled loop would otherwise copy all the elements for each one that it adds.
bool GrowsSeparately(const List& list) { return IsOutsideRegions(list) && !list.has_items(); }

void RequireDeclaredShape(const List& list, const Shape& shape) {
  const Shape& declared = list.declared_shape;
  const auto agree = [](const Dim& a, const Dim& b) { return Unify(a, b).has_value(); };
  if (list.dtype == DType::kUnknown || !declared.has_rank() ||
      std::ranges::equal(declared.dims(), shape.dims(), agree))
    return;
  Fail("shape-mismatch", "a list of %s cannot hold %s",
       ToString(TensorType{list.dtype, list.declared_shape}),
       ToString(TensorType{list.dtype, shape}));
}

Value SumOfElements(Value a, Value b) {
  if (IsAbsent(a) || IsAbsent(b)) return IsAbsent(a) ? b : a;
  if (IsList(a)) return SumOfLists(List::From(a), List::From(b)).AsValue();
  return a + OfSizes(b, SizesOf(a), "a term");
}

// Writes without a check.
List PutSeparate(List list, Value indices, Value items, Combine combine) {
  if (!IsOutsideRegions(list))
    Fail("unsupported-dynamic-shape", "a list of lists or of optional values is set in a region");
  list = list.Separated();
  int64_t length = KnownLength(list);
  const Dims positions = Elements<int64_t>(GraphOf(list).Known(indices));
  for (int64_t i = 0; i < std::ssize(positions); ++i) {
    if (list.is_growable) length = std::max(length, std::min<int64_t>(positions[i] + 1, INT32_MAX));
    if (positions[i] < 0 || positions[i] >= length) continue;
    const Value item = indices.rank() == 0 ? items : Squeeze(Slice(items, 0, {i, i + 1}), {0});
    const auto [entry, is_new] = list.separate.emplace(positions[i], item);
    if (!is_new)
      entry->second = combine == Combine::kAdd ? SumOfElements(entry->second, item) : item;
  }
  list.length = GraphOf(list).Constant(static_cast<int32_t>(length));
  return list;
}

}  // namespace

List NewList(DType dtype, const Shape& element_shape, Value length) {
  const Tensor known = length.node()->store->Known(OfRank(length, 0, "the length"));
  if (known.item<int32_t>() < 0)
    Fail("invalid-argument", "a list cannot have %d elements", known.item<int32_t>());
  return {.dtype = dtype,
          .element_shape = element_shape,
          .length = length.node()->store->Constant(known),
          .declared_shape = element_shape};
}

List ListOfRows(Value rows) {
  RequireMinimumRank(rows.type(), 1, "the tensor");
  const Sizes sizes = SizesOf(rows);
  if (!std::in_range<int32_t>(int64_t{sizes[0]})) Fail("invalid-shape", "a list would be too long");
  List list = NewList(rows.dtype(), Sizes(sizes.begin() + 1, sizes.end()),
                      rows.node()->store->Constant(static_cast<int32_t>(sizes[0])));
  if (sizes[0] > 0) list.items = rows;
  return list;
}

Value ReadItems(const List& list, Value indices, const Shape& shape) {
  CheckIndices(list, indices);
  return Fetch(list, indices, shape);
}

Value ReadItemsOrZeros(const List& list, Value indices, const Shape& shape) {
  const Value items = Fetch(list, indices, shape);
  Dims sizes = SizesOf(indices);
  sizes.resize(items.rank(), 1);
  return Where(primitive::Reshape(indices < list.length, sizes), items, 0);
}

List WriteItems(List list, Value indices, Value items, Combine combine) {
  RequireItemType(list, items);
  RequireMinimumRank(items.type(), indices.rank(), "the elements");
  const Sizes sizes = SizesOf(items);
  OfSizes(indices, Sizes(sizes.begin(), sizes.begin() + indices.rank()), "the indices");
  const Shape shape = Sizes(sizes.begin() + indices.rank(), sizes.end());
  RequireDeclaredShape(list, shape);
  // Until the list is needed whole, it is not known whether its elements will agree in shape.
  const bool may_differ = !list.element_shape.is_static();
  const bool stays_separate = (may_differ || (list.is_growable && GrowsSeparately(list))) &&
                              indices.rank() == 0 && IsOutsideRegions(list) &&
                              ConstantOf(indices) && ConstantOf(list.length);
  if (stays_separate || Differs(list, shape)) {
    list = PutSeparate(list, indices, items, combine);
    CheckIndices(list, indices);
    return list;
  }

  const bool was_unset = list.is_unset();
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
  if (!list.IsUniform()) {
    std::vector<Operand> elements;
    Dims lengths;
    for (int64_t i = 0, count = KnownLength(list); i < count; ++i) {
      const Value element = elements.emplace_back(ElementAt(list, i, shape)).value();
      RequireMinimumRank(element.type(), 1, "each element");
      lengths.push_back(element.shape()[0].size());
    }
    return {Concat(elements, 0), GraphOf(list).Constant(Tensor::Vector(lengths))};
  }
  Shape known = MergeElementShapes(list.element_shape, shape);
  if (KnownLength(list) == 0 && known.rank() > 0 && !known[0].is_known())
    known = WithDim(known, 0, 0);
  const Value all = AllItems(list, known);
  if (all.rank() < 2) Fail("shape-mismatch", "a list of scalars cannot be concatenated");
  const Dims sizes = SizesOf(all);
  Dims joined(sizes.begin() + 1, sizes.end());
  joined[0] *= sizes[0];
  return {Reshape(all, joined), GraphOf(list).Constant(Tensor::Vector(Dims(sizes[0], sizes[1])))};
}

List WritePieces(List list, Value rows, const Dims& lengths, Combine combine) {
  RequireMinimumRank(rows.type(), 1, "the tensor");
  int64_t rest = rows.shape()[0].size();
  for (const int64_t length : lengths) rest = length < 0 || length > rest ? -1 : rest - length;
  if (rest != 0)
    Fail("shape-mismatch", "cannot split %s into %s rows", ToString(rows.type()),
         ToString(lengths));
  int64_t start = 0;
  for (int32_t i = 0; const int64_t length : lengths) {
    list = WriteItems(list, GraphOf(list).Constant(i++), Slice(rows, 0, {start, start + length}),
                      combine);
    start += length;
  }
  return list;
}

List Pushed(List list, Value item) {
  RequireItemType(list, item);
  RequireDeclaredShape(list, item.shape());
  const Value position = list.length;
  const auto pushed_separately = [&] {
    list.is_growable = true;
    return PutSeparate(list, position, item, Combine::kReplace);
  };
  if (Differs(list, item.shape())) return pushed_separately();
  const bool may_repeat = list.repeated || list.is_unset();
  if (const std::optional<Value> same = may_repeat ? OutsideRegions(item) : std::nullopt) {
    const std::optional<Tensor> length = ConstantOf(position);
    if (list.repeated ? AreSame(*list.repeated, *same) : length && length->item<int32_t>() == 0) {
      list.element_shape = MergeElementShapes(list.element_shape, item.shape());
      list.repeated = same;
      list.length = position + 1;
      return list;
    }
  }
  if (GrowsSeparately(list)) {
    List longer = pushed_separately();
    longer.element_shape = item.shape();  // It is still known once they are all popped.
    return longer;
  }
  return Put(Lengthened(list, item.shape(), position + 1), position, item, Combine::kReplace);
}

Value Pop(List& list, const Shape& shape) {
  primitive::Assert(list.length > 0, "index-out-of-range", "an empty list is popped");
  const Value last = list.length - 1;
  const Value item = Fetch(list, last, shape);
  list.length = last;
  if (!list.separate.empty()) list = Resized(list, std::max<int64_t>(KnownLength(list), 0));
  return item;
}

List SumOfLists(const List& a, const List& b) {
  if (a.dtype != b.dtype || KnownLength(a) != KnownLength(b))
    Fail("shape-mismatch", "only lists of one type and length can be added");
  if (a.is_unset()) return b;
  if (b.is_unset()) return a;
  if (!a.separate.empty() && !b.separate.empty()) {
    List sum = a;
    for (const auto& [position, term] : b.separate) {
      const auto [entry, is_new] = sum.separate.emplace(position, term);
      if (!is_new) entry->second = SumOfElements(entry->second, term);
    }
    return sum;
  }
  if (!a.IsUniform() || !b.IsUniform()) return SumOfLists(a.Separated(), b.Separated());
  List sum = a.Stored(b.element_shape, b.capacity());
  const List other = b.Stored(sum.element_shape, sum.capacity());
  sum = sum.Stored(other.element_shape, other.capacity());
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

List ZerosLikeList(const List& list) {
  List zeros = {.dtype = list.dtype,
                .element_shape = list.element_shape,
                .length = list.length,
                .separate = list.separate,
                .declared_shape = list.declared_shape};
  for (auto& [position, element] : zeros.separate) {
    if (IsAbsent(element)) continue;
    element = IsList(element) ? ZerosLikeList(List::From(element)).AsValue() : ZerosLike(element);
  }
  return zeros;
}

List Resized(List list, int32_t length) {
  if (length < 0) Fail("invalid-argument", "a list cannot have %d elements", length);
  if (list.has_items() || list.repeated) {
    const int64_t kept = std::min<int64_t>(KnownLength(list), length);
    list = list.Stored(Shape::UnknownRank());
    list.items = kept > 0 ? Slice(list.items, 0, {0, kept}) : Value();
    if (kept > 0) list = list.Stored(Shape::UnknownRank(), length);
  }
  list.separate.erase(list.separate.lower_bound(length), list.separate.end());
  list.length = GraphOf(list).Constant(length);
  return list;
}

}  // namespace sluice
