// TensorFlow 1's arrays and stacks. A handle and a flow only order their uses: the graph builder
// hands the list itself from each use to the next.

#include "importers/tensorflow/ops/arguments.h"
#include "importers/tensorflow/ops/list_access.h"
#include "importers/tensorflow/ops/registry.h"

namespace sluice::tensorflow {
namespace {

Shape DeclaredShape(const Expansion& op) {
  return op.attributes.GetOr("element_shape", Shape::UnknownRank());
}

Value Flow(const Expansion& op) { return op.Constant(0.0F); }

Values ExpandArray(const Expansion& op) {
  List list = NewList(op.Get<DType>("dtype"), DeclaredShape(op), op[0]);
  list.is_growable = op.attributes.GetOr("dynamic_size", false);
  return std::vector{op.Constant(true), Flow(op), list.AsValue()};
}

template <int kIndexRank>
Value ExpandRead(const Expansion& op) {
  return ReadItems(List::From(op[0]), OfRank(op[1], kIndexRank, "the index"), DeclaredShape(op));
}

// An array of gradients adds up what is written to it.
template <int kIndexRank>
Values ExpandWrite(const Expansion& op) {
  const Combine combine = op.attributes.Has("accumulates") ? Combine::kAdd : Combine::kReplace;
  const Value indices = OfRank(op[1], kIndexRank, "the index");
  return std::vector{Flow(op), WriteItems(List::From(op[0]), indices, op[2], combine).AsValue()};
}

Values ExpandStack(const Expansion& op) {
  const List list = NewList(op.Get<DType>("elem_type"), Shape::UnknownRank(), op.Constant(0));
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
    {"TensorArrayV3", "i32 -> bool, f32, list", ExpandArray, Access::kNewArray},
    {"TensorArraySizeV3", "list, f32 -> i32",
     [](const Expansion& op) { return List::From(op[0]).length; }, Access::kReadArray},
    {"TensorArrayReadV3", "list, i32, f32 -> dtype", ExpandRead<0>, Access::kReadArray},
    {"TensorArrayGatherV3", "list, i32, f32 -> dtype", ExpandRead<1>, Access::kReadArray},
    {"TensorArrayConcatV3", "list, f32 -> dtype, i64",
     [](const Expansion& op) -> Values {
       return JoinedItems(List::From(op[0]), Shape::UnknownRank());
     },
     Access::kReadArray},
    {"TensorArrayWriteV3", "list, i32, T, f32 -> f32, list", ExpandWrite<0>, Access::kWriteArray},
    {"TensorArrayScatterV3", "list, i32, T, f32 -> f32, list", ExpandWrite<1>, Access::kWriteArray},
    {"TensorArrayCloseV3 StackClose StackCloseV2", "list ->",
     [](const Expansion&) { return Values(); }, Access::kReadArray},

    {"Stack", "-> bool, list", ExpandStack, Access::kNewArray},
    {"StackV2", "i32 -> bool, list", ExpandStack, Access::kNewArray},
    {"StackPush StackPushV2", "list, T -> T, list", ExpandPush, Access::kWriteArray},
    {"StackPop StackPopV2", "list -> elem_type, list", ExpandPop, Access::kWriteArray},
});

}  // namespace
}  // namespace sluice::tensorflow
