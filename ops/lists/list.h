// Lists of tensors in a specialised graph. A list is one value there, which only bundles the
// tensors that hold it. Whatever uses it takes it apart again, so no back end ever meets one.

#pragma once

#include <map>
#include <optional>

#include "core/sizes/names.h"
#include "frontend/node_store.h"

namespace sluice {

struct List {
  DType dtype = DType::kUnknown;  // Unknown if its elements are lists or may be absent.
  Shape element_shape = Shape::UnknownRank();  // Static once it has `items` or `repeated`.
  Value length;                                // An i32 scalar.
  // [capacity, element...], with room for at least one. An element that was never set is zeros.
  Value items;
  // Every element, as a value outside all regions. A stack of shapes stays in this form, so what is
  // popped can decide a shape, and so does a stack of one weight, which is then never copied.
  std::optional<Value> repeated;
  // Each element that has been set, by position. Only in this form can they differ in shape. It
  // needs known positions, so a loop that uses such a list has to be unrolled.
  std::map<int64_t, Value> separate;
  Shape declared_shape = Shape::UnknownRank();  // What any element must fit.
  bool is_growable = false;                     // Setting an element beyond the end lengthens it.
  bool needs_room = false;  // It grew by an amount that only the loop around it can work out.

  static List From(Value value);  // Throws unless it is a list.
  Value AsValue() const;

  bool has_items() const { return items.node() != nullptr; }
  bool is_unset() const { return !has_items() && !repeated && separate.empty(); }
  int64_t capacity() const { return has_items() ? items.shape()[0].size() : 0; }

  // The same list with `items`, which have this shape and at least this much room.
  List Stored(const Shape& shape, int64_t room = 1) const;
  // The same list with `separate` elements.
  List Separated() const;
  // Whether it can be `Stored`.
  bool IsUniform() const;
};

bool IsList(Value value);

// What is known of a list's elements, given that they have both shapes. Throws if none can.
Shape MergeElementShapes(const Shape& a, const Shape& b);

// The elements of a value that is computed from constants alone.
std::optional<Tensor> ConstantOf(Value value);
// The same for a scalar or a vector of signed integers, without pinning open sizes.
std::optional<Sizes> SizesIn(Value value);
// Whether they are one value, or equal integer constants.
bool AreSame(Value a, Value b);
// Whether it may differ from one iteration of a loop that is being built to the next.
bool VariesWithIteration(Value value);

// What a branch gives for a result that only another branch has. It takes that one's type.
Value Absent(NodeStore& store);
bool IsAbsent(Value value);

}  // namespace sluice
