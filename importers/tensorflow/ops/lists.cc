// TensorFlow 2's lists, and the optional values in which its branches keep their intermediates.

#include "importers/common/list_access.h"
#include "importers/tensorflow/ops/arguments.h"
#include "importers/tensorflow/ops/registry.h"
#include "ops/array.h"
#include "ops/primitives/math.h"
#include "ops/primitives/type_rules.h"
#include "ops/reduction.h"

namespace sluice::tensorflow {
namespace {

// Sizes of -1 are unknown, and so is the rank if it is a scalar.
Shape ElementShape(const Expansion& op, size_t input) {
  if (op[input].rank() == 0) return Shape::UnknownRank();
  const Sizes sizes = SymbolicIntegers(op, input, "the element shape");
  for (const Size size : sizes) {
    if (size < -1) Fail("invalid-shape", "%s is not a shape", ToString(sizes));
  }
  return sizes;
}

// The first input, which must hold what the op expects.
List Operand(const Expansion& op) {
  List list = List::From(op[0]);
  const DType wanted =
      op.attributes.Has("element_dtype") ? HeldType(op, "element_dtype") : list.dtype;
  if (wanted != list.dtype)
    Fail("type-mismatch", "the list holds %s, not %s", ToString(list.dtype), ToString(wanted));
  return list;
}

Value Index(const Expansion& op, size_t input) { return OfRank(op[input], 0, "the index"); }
Value Indices(const Expansion& op, size_t input) { return OfRank(op[input], 1, "the indices"); }

List Reserved(const Expansion& op, size_t shape_input, Value length) {
  return NewList(HeldType(op, "element_dtype"), ElementShape(op, shape_input), length);
}

Value ExpandFromTensor(const Expansion& op) {
  List list = ListOfRows(op[0]);
  list.declared_shape = ElementShape(op, 1);
  MergeElementShapes(list.element_shape, list.declared_shape);
  return list.AsValue();
}

Value ExpandStack(const Expansion& op) {
  const Value all = AllItems(Operand(op), ElementShape(op, 1));
  const auto expected = op.attributes.GetOr<int64_t>("num_elements", -1);
  if (expected != -1 && expected != all.shape()[0].size())
    Fail("shape-mismatch", "the list has %d elements, not %d", all.shape()[0].size(), expected);
  return all;
}

Value Written(List list, Value indices, Value items, bool may_grow) {
  list.is_growable = may_grow;
  return WriteItems(list, indices, items).AsValue();
}

Value ExpandSetItem(const Expansion& op) {
  return Written(Operand(op), Index(op, 1), op[2],
                 op.attributes.GetOr("resize_if_index_out_of_bounds", false));
}

// It grows only for indices that are known, as a plan for each order of fed ones would be wasteful.
Value ExpandScatterIntoExisting(const Expansion& op) {
  const List list = Operand(op);
  const std::optional<Tensor> length = ConstantOf(list.length);
  const bool may_grow = ConstantOf(op[2]) || !length || length->item<int32_t>() == 0;
  return Written(list, Indices(op, 2), op[1], may_grow);
}

Value ExpandScatter(const Expansion& op) {
  const bool has_length = op.inputs.size() > 3 && KnownInteger(op, 3, "the length") >= 0;
  return Written(Reserved(op, 2, has_length ? op[3] : op.Constant(0)), Indices(op, 1), op[0],
                 !has_length);
}

Values ExpandPopBack(const Expansion& op) {
  List list = Operand(op);
  const Value item = Pop(list, ElementShape(op, 1));
  return std::vector{list.AsValue(), item};
}

Value ExpandElementShape(const Expansion& op) {
  const Shape shape = Operand(op).element_shape;
  Sizes sizes;
  for (const Dim& dim : shape.dims()) sizes.push_back(dim.symbolic_size());
  return shape.has_rank() ? IndexVector(op, sizes, "shape_type")
                          : Reshape(IndexVector(op, {-1}, "shape_type"), {});
}

Value ExpandSplit(const Expansion& op) {
  const Dims lengths = KnownIntegers(op, 2, "the lengths");
  List list = Reserved(op, 1, op.Constant(static_cast<int32_t>(lengths.size())));
  if (list.element_shape.rank() > 0)
    list.element_shape = list.declared_shape = WithDim(list.element_shape, 0, Dim());
  return WritePieces(list, op[0], lengths).AsValue();
}

// The first version has the shape as an attribute. Neither goes by its first size.
Values ExpandConcat(const Expansion& op) {
  const Shape shape = op.inputs.size() > 1
                          ? ElementShape(op, 1)
                          : op.attributes.GetOr("element_shape", Shape::UnknownRank());
  return JoinedItems(Operand(op), shape.rank() > 0 ? WithDim(shape, 0, Dim()) : shape);
}

Value ExpandAddN(const Expansion& op) {
  List sum = Operand(op);
  for (const Value term : op.inputs.subspan(1)) sum = SumOfLists(sum, List::From(term));
  return sum.AsValue();
}

Value Itself(const Expansion& op) { return op[0]; }
Value Nothing(const Expansion& op) { return Absent(op.store); }

const bool kRegistered = RegisterTensorFlowOps({
    {"EmptyTensorList", "shape_type, i32 -> list",
     [](const Expansion& op) { return Reserved(op, 0, op.Constant(0)).AsValue(); }},
    {"TensorListReserve", "shape_type, i32 -> list",
     [](const Expansion& op) { return Reserved(op, 0, op[1]).AsValue(); }},
    {"TensorListFromTensor", "element_dtype, shape_type -> list", ExpandFromTensor},
    {"TensorListScatter", "element_dtype, i32, shape_type -> list", ExpandScatter},
    {"TensorListScatterV2", "element_dtype, i32, shape_type, i32 -> list", ExpandScatter},

    {"TensorListLength", "list -> i32", [](const Expansion& op) { return Operand(op).length; }},
    {"TensorListElementShape", "list -> shape_type", ExpandElementShape},
    {"TensorListGetItem", "list, i32, i32 -> element_dtype",
     [](const Expansion& op) { return ReadItems(Operand(op), Index(op, 1), ElementShape(op, 2)); }},
    {"TensorListGather", "list, i32, i32 -> element_dtype",
     [](const Expansion& op) {
       return ReadItems(Operand(op), Indices(op, 1), ElementShape(op, 2));
     }},
    {"TensorListStack", "list, i32 -> element_dtype", ExpandStack},
    {"TensorListConcat", "list -> tensor:element_dtype, lengths:i64", ExpandConcat},
    {"TensorListConcatV2", "list, shape_type, i64 -> tensor:element_dtype, lengths:i64",
     ExpandConcat},
    {"TensorListSplit", "element_dtype, shape_type, i64 -> list", ExpandSplit},
    {"TensorListResize", "list, i32 -> list",
     [](const Expansion& op) {
       return Resized(Operand(op), KnownInteger(op, 1, "the length")).AsValue();
     }},
    {"TensorListSetItem", "list, i32, element_dtype -> list", ExpandSetItem},
    {"TensorListScatterIntoExistingList", "list, element_dtype, i32 -> list",
     ExpandScatterIntoExisting},
    {"TensorListPushBack", "list, element_dtype -> list",
     [](const Expansion& op) { return Pushed(Operand(op), op[1]).AsValue(); }},
    {"TensorListPopBack", "list, i32 -> output_handle:list, tensor:element_dtype", ExpandPopBack},

    // What `AddN` and `ZerosLike` are for lists.
    {"_AddNOfLists", "N*list -> list", ExpandAddN},
    {"_ZerosLikeOfLists", "list -> list",
     [](const Expansion& op) { return ZerosLikeList(Operand(op)).AsValue(); }},

    {"OptionalFromValue", "Toutput_types -> list", Itself},
    {"OptionalGetValue", "list -> output_types", Itself},
    {"OptionalNone", "-> list", Nothing},
    {"FakeParam", "-> dtype", Nothing},
});

}  // namespace
}  // namespace sluice::tensorflow
