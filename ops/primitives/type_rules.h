// Pieces of type rules. They accept shapes that are only partly known, and call `Fail` for what is
// certainly wrong.

#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string_view>

#include "core/sizes/names.h"
#include "frontend/op_def.h"

namespace sluice {

// Sets of element types.
enum class Accepts : uint8_t {
  kAnything,
  kNumbers,
  kFloats,
  kIntegers,
  kIntegersAndBool,
  kOnlyBool
};

// `role` names the operand in the message, as in "the indices".
void RequireDType(const TensorType& type, Accepts accepted, std::string_view role = "the operand");
void RequireSameDType(std::span<const TensorType> types);
void RequireMinimumRank(const TensorType& type, int rank, std::string_view role = "the operand");

// An axis in [0, rank), from one that may count from the end.
int NormalizeAxis(int64_t axis, int rank);
// The same for several, which must differ. They keep their order.
Dims NormalizeAxes(const Dims& axes, int rank);
// The axes in [first, last).
Dims AxisRange(int64_t first, int64_t last);

// What is known of two dimensions that must be equal; nothing if they cannot be.
std::optional<Dim> Unify(const Dim& a, const Dim& b);

// Whether the two may turn out to be the same.
bool MayAgree(const Shape& a, const Shape& b);

// NumPy's broadcasting.
Shape BroadcastShapes(const Shape& a, const Shape& b);

// `shape` with one dimension replaced. An unknown rank stays so.
Shape WithDim(const Shape& shape, int64_t axis, Dim dim);

// The rule of an element-wise op: operands of one type, which broadcast. The result has that type
// too, unless another is given.
std::function<Types(const Inference&)> Elementwise(Accepts accepted,
                                                   std::optional<DType> result = std::nullopt);

// The sizes of a value in an expansion.
inline Sizes SizesOf(Value value) { return value.shape().symbolic_sizes(); }
inline Size SizeAt(Value value, int64_t axis) { return value.shape()[axis].symbolic_size(); }

// The product of dims[first, last).
int64_t Product(const Dims& dims, size_t first, size_t last);
Size Product(const Sizes& sizes, size_t first, size_t last);

}  // namespace sluice
