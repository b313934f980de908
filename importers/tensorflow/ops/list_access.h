// What TensorFlow's lists, arrays and stacks all do with a `List`. An index that is out of range
// fails the run.

#pragma once

#include <vector>

#include "ops/indexing.h"
#include "ops/lists/list.h"

namespace sluice::tensorflow {

// Its elements are zeros. Throws for an element type that Sluice lacks.
List NewList(DType dtype, const Shape& element_shape, Value length);
List ListOfRows(Value rows);

// `indices` is a scalar, for one element, or a vector. `shape` is what the op knows of an element.
Value ReadItems(const List& list, Value indices, const Shape& shape);
List WriteItems(List list, Value indices, Value items, Combine combine = Combine::kReplace);
Value AllItems(const List& list, const Shape& shape);
// The elements joined along their first axis, and how long each is along it.
std::vector<Value> JoinedItems(const List& list, const Shape& shape);

List Pushed(List list, Value item);
// Shortens the list.
Value Pop(List& list, const Shape& shape);

// Element by element.
List SumOfLists(const List& a, const List& b);

}  // namespace sluice::tensorflow
