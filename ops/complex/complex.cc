#include "ops/complex/complex.h"

#include <algorithm>
#include <limits>

#include "ops/array.h"
#include "ops/primitives/math.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/type_rules.h"
#include "ops/slicing.h"

namespace sluice {
namespace {

// A third input, if there is one, holds both parts.
const OpDef& kComplex = RegisterOp({.name = "Complex"});
const OpDef& kInterleaved = RegisterOp({.name = "interleaved",
                                        .attributes = {kInterleavedAttr},
                                        .infer = [](const Inference& op) { return op[0]; },
                                        .role = Role::kReroute});

Value Bundle(std::vector<Value> inputs) {
  NodeStore& store = *inputs[0].node()->store;
  const BuildContext where = store.context();
  const TensorType type = {kC64, inputs[0].shape()};
  return {&store.Insert({.op = &kComplex,
                         .inputs = std::move(inputs),
                         .types = {type},
                         .region = where.region,
                         .origin = where.origin}),
          0};
}

Tensor SameBytes(const Tensor& tensor, DType dtype, Dims dims) {
  Tensor result = Tensor::Uninitialized(dtype, std::move(dims));
  std::ranges::copy(tensor.bytes(), result.mutable_bytes().begin());
  return result;
}

}  // namespace

Complex Complex::From(Value value) {
  if (value.node()->op == &kComplex) return {value.node()->inputs[0], value.node()->inputs[1]};
  if (value.dtype() == kC64) Fail("unsupported-dtype", "complex numbers cannot be used here");
  Fail("type-mismatch", "complex numbers are needed, not %s", ToString(value.type()));
}

Value Complex::AsValue() const {
  if (real.dtype() != kF32 || imaginary.dtype() != kF32) {
    Fail("type-mismatch", "the parts of a complex number must be f32, not %s and %s",
         ToString(real.dtype()), ToString(imaginary.dtype()));
  }
  const Sizes sizes = BroadcastShapes(real.shape(), imaginary.shape()).symbolic_sizes();
  return Bundle({primitive::Broadcast(real, sizes), primitive::Broadcast(imaginary, sizes)});
}

Value Conjugate(Value x) {
  if (x.dtype() != kC64) return x;
  const auto [real, imaginary] = Complex::From(x);
  return Complex{real, -imaginary}.AsValue();
}

// The squares cannot overflow in f64.
Value Magnitude(Value x) {
  if (x.dtype() != kC64) return Abs(x);
  const auto [real, imaginary] = Complex::From(x);
  const Value squares = Square(Cast(real, kF64)) + Square(Cast(imaginary, kF64));
  // At zero the gradient is zero, and not NaN.
  const Value is_zero = Equal(squares, 0);
  const Value length = Where(is_zero, 0, Cast(Sqrt(Where(is_zero, 1, squares)), kF32));
  return Where(IsInf(real) | IsInf(imaginary), std::numeric_limits<float>::infinity(), length);
}

Value Interleaved(Value x) {
  const auto [real, imaginary] = Complex::From(x);
  const std::vector<Value>& parts = x.node()->inputs;
  if (parts.size() > 2) return parts[2];
  const Value pairs = Stack({real, imaginary}, -1);
  return Apply(kInterleaved, {pairs, pairs}, {{kInterleavedAttr, true}});
}

Value Deinterleaved(Value pairs) {
  const auto part = [&](int64_t i) { return Squeeze(Slice(pairs, -1, {i, i + 1}), {-1}); };
  std::vector inputs = {part(0), part(1)};
  if (IsInterleaved(pairs) || pairs.node()->op->role == Role::kArgument) inputs.push_back(pairs);
  return Bundle(std::move(inputs));
}

Tensor AsPairs(const Tensor& tensor) {
  if (tensor.dtype() != kC64) return tensor;
  Dims dims = tensor.dims();
  dims.push_back(2);
  return SameBytes(tensor, kF32, dims);
}

Tensor AsComplex(const Tensor& pairs) {
  if (pairs.dtype() == kC64) return pairs;
  return SameBytes(pairs, kC64, {pairs.dims().begin(), pairs.dims().end() - 1});
}

}  // namespace sluice
