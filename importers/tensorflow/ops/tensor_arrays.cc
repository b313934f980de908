// TensorFlow 1's arrays and stacks. A handle and a flow only order their uses: the graph builder
// hands the list itself from each use to the next.

#include "importers/common/list_access.h"
#include "importers/tensorflow/ops/arguments.h"
#include "importers/tensorflow/ops/registry.h"
#include "ops/primitives/math.h"

namespace sluice::tensorflow {
namespace {

Shape DeclaredShape(const Expansion& op) {
  return op.attributes.GetOr("element_shape", Shape::UnknownRank());
}

Value Flow(const Expansion& op) { return op.Constant(0.0F); }

Values ExpandArray(const Expansion& op) {
  List list = NewList(HeldType(op, "dtype"), DeclaredShape(op), op[0]);
  list.is_growable = op.attributes.GetOr("dynamic_size", false);
  return std::vector{op.Constant(true), Flow(op), list.AsValue()};
}

// Before the third version an array gives no flow.
Values ExpandEarlyArray(const Expansion& op) {
  const Values outputs = ExpandArray(op);
  return std::vector{outputs[0], outputs[2]};
}

template <int kIndexRank>
Value ExpandRead(const Expansion& op) {
  const List list = List::From(op[0]);
  // An array of gradients grows with its own writes, and so may be shorter than its original.
  const bool may_be_short = list.is_growable && op.attributes.Has("accumulates");
  return (may_be_short ? ReadItemsOrZeros : ReadItems)(list, OfRank(op[1], kIndexRank, "the index"),
                                                       DeclaredShape(op));
}

Values ExpandConcat(const Expansion& op) {
  const Shape rest = op.attributes.GetOr("element_shape_except0", Shape::UnknownRank());
  std::vector<Dim> dims = rest.dims();
  dims.insert(dims.begin(), Dim());
  return JoinedItems(List::From(op[0]), rest.has_rank() ? dims : rest);
}

// An array of gradients adds up what is written to it.
Combine CombinerOf(const Expansion& op) {
  return op.attributes.Has("accumulates") ? Combine::kAdd : Combine::kReplace;
}

Values Written(const Expansion& op, Value indices, Value items) {
  return std::vector{Flow(op),
                     WriteItems(List::From(op[0]), indices, items, CombinerOf(op)).AsValue()};
}

template <int kIndexRank>
Values ExpandWrite(const Expansion& op) {
  return Written(op, OfRank(op[1], kIndexRank, "the index"), op[2]);
}

Values ExpandUnpack(const Expansion& op) {
  return Written(op, Cast(Positions(op[1], 0), kI32), op[1]);
}

Values ExpandSplit(const Expansion& op) {
  const Dims lengths = KnownIntegers(op, 2, "the lengths");
  return std::vector{Flow(op),
                     WritePieces(List::From(op[0]), op[1], lengths, CombinerOf(op)).AsValue()};
}

Values ExpandStack(const Expansion& op) {
  const List list = NewList(HeldType(op, "elem_type"), Shape::UnknownRank(), op.Constant(0));
  return std::vector{op.Constant(true), list.AsValue()};
}

Values ExpandPush(const Expansion& op) {
  return std::vector{op[1], Pushed(List::From(op[0]), op[1]).AsValue()};
}

Values ExpandPop(const Expansion& op) {
  List list = List::From(op[0]);
  const Value item = Pop(list, Shape::UnknownRank());
  return std::vector{item, list.AsValue()};
}

const bool kRegistered = RegisterTensorFlowOps({
    {"TensorArrayV3", "i32 -> handle:bool, flow:f32, list", ExpandArray, Access::kNewArray},
    {"TensorArray TensorArrayV2", "i32 -> bool, list", ExpandEarlyArray, Access::kNewArray},
    {"TensorArraySize TensorArraySizeV2 TensorArraySizeV3", "list, f32 -> i32",
     [](const Expansion& op) { return List::From(op[0]).length; }, Access::kReadArray},
    {"TensorArrayRead TensorArrayReadV2 TensorArrayReadV3", "list, i32, f32 -> dtype",
     ExpandRead<0>, Access::kReadArray},
    {"TensorArrayGather TensorArrayGatherV2 TensorArrayGatherV3", "list, i32, f32 -> dtype",
     ExpandRead<1>, Access::kReadArray},
    {"TensorArrayPack", "list, f32 -> dtype",
     [](const Expansion& op) { return AllItems(List::From(op[0]), DeclaredShape(op)); },
     Access::kReadArray},
    {"TensorArrayConcat TensorArrayConcatV2 TensorArrayConcatV3",
     "list, f32 -> value:dtype, lengths:i64", ExpandConcat, Access::kReadArray},
    {"TensorArrayWrite TensorArrayWriteV2 TensorArrayWriteV3", "list, i32, T, f32 -> f32, list",
     ExpandWrite<0>, Access::kWriteArray},
    {"TensorArrayScatter TensorArrayScatterV2 TensorArrayScatterV3",
     "list, i32, T, f32 -> f32, list", ExpandWrite<1>, Access::kWriteArray},
    {"TensorArrayUnpack", "list, T, f32 -> f32, list", ExpandUnpack, Access::kWriteArray},
    {"TensorArraySplit TensorArraySplitV2 TensorArraySplitV3", "list, T, i64, f32 -> f32, list",
     ExpandSplit, Access::kWriteArray},
    {"TensorArrayClose TensorArrayCloseV2 TensorArrayCloseV3 StackClose StackCloseV2", "list ->",
     [](const Expansion&) { return Values(); }, Access::kReadArray},

    {"Stack", "-> bool, list", ExpandStack, Access::kNewArray},
    {"StackV2", "i32 -> bool, list", ExpandStack, Access::kNewArray},
    {"StackPush StackPushV2", "list, T -> T, list", ExpandPush, Access::kWriteArray},
    {"StackPop StackPopV2", "list -> elem_type, list", ExpandPop, Access::kWriteArray},
});

}  // namespace
}  // namespace sluice::tensorflow
