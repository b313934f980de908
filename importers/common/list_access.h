// What TensorFlow's lists, arrays and stacks and ONNX's sequences all do with a `List`. An index
// that is out of range fails the run.

#pragma once

#include <vector>

#include "ops/indexing.h"
#include "ops/lists/list.h"

namespace sluice {

// Its elements are zeros.
List NewList(DType dtype, const Shape& element_shape, Value length);
List ListOfRows(Value rows);

// `indices` is a scalar, for one element, or a vector. `shape` is what the op knows of an element.
Value ReadItems(const List& list, Value indices, const Shape& shape);
// The same, but what lies beyond the end is zeros.
Value ReadItemsOrZeros(const List& list, Value indices, const Shape& shape);
List WriteItems(List list, Value indices, Value items, Combine combine = Combine::kReplace);
Value AllItems(const List& list, const Shape& shape);
// The elements joined along their first axis, and how long each is along it.
std::vector<Value> JoinedItems(const List& list, const Shape& shape);

// The inverse: element i gets the next `lengths[i]` rows.
List WritePieces(List list, Value rows, const Dims& lengths, Combine combine = Combine::kReplace);

List Pushed(List list, Value item);
// Shortens the list.
Value Pop(List& list, const Shape& shape);

// Element by element.
List SumOfLists(const List& a, const List& b);
List ZerosLikeList(const List& list);

// Cut short, or with more elements that are not set.
List Resized(List list, int32_t length);

}  // namespace sluice
