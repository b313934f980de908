#include "ops/bitcast.h"

#include <algorithm>

#include "frontend/op_def.h"
#include "ops/primitives/math.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/rules.h"
#include "ops/primitives/type_rules.h"
#include "ops/reduction.h"

namespace sluice {
namespace {

bool IsNumber(DType dtype) { return IsFloat(dtype) || IsInteger(dtype); }

const OpDef& kPrimitive = RegisterOp({
    .name = "bitcast",
    .attributes = {kDTypeAttr},
    .traits = {Kind::kElementwise},
    .infer =
        [](const Inference& op) {
          const DType dtype = op.Get(kDTypeAttr);
          primitive::Expect(
              IsNumber(dtype) && IsNumber(op[0].dtype) && SizeOf(dtype) == SizeOf(op[0].dtype),
              "numbers of one width");
          return TensorType{dtype, op[0].shape};
        },
    .evaluate =
        [](const Evaluation& op) {
          Tensor result = Tensor::Uninitialized(op.result.dtype, op[0].dims());
          std::ranges::copy(op[0].bytes(), result.mutable_bytes().begin());
          return result;
        },
    .gradient = [](const Backward&) { return Value(); },
});

// Between types of one width.
Value Reinterpreted(Value x, DType dtype) {
  if (x.dtype() == dtype) return x;
  if (!IsFloat(x.dtype()) && !IsFloat(dtype)) return Cast(x, dtype);
  return Apply(kPrimitive, {x}, {{kDTypeAttr, dtype}});
}

// What each of the narrow words within a wide one is worth.
Tensor PlaceValues(DType wide, DType narrow) {
  std::vector<uint64_t> places;
  for (int byte = 0; byte < SizeOf(wide); byte += SizeOf(narrow))
    places.push_back(uint64_t{1} << (8 * byte));
  return Tensor::Vector(places).Cast(wide);
}

TensorType InferBitcast(const Inference& op) {
  const DType dtype = op.Get(kDTypeAttr);
  for (const DType each : {op[0].dtype, dtype}) {
    if (!IsNumber(each) && each != kBool)
      Fail("type-mismatch", "only numbers and bools can be bitcast, not %s", ToString(each));
  }
  const int from = SizeOf(op[0].dtype);
  const int to = SizeOf(dtype);
  if (from == to || !op[0].shape.has_rank()) return {dtype, op[0].shape};
  std::vector<Dim> dims = op[0].shape.dims();
  if (to < from) {
    dims.emplace_back(from / to);
  } else if (!dims.empty() && Unify(dims.back(), to / from)) {
    dims.pop_back();
  } else {
    Fail("shape-mismatch", "to be bitcast to %s, %s needs a last axis of %d", ToString(dtype),
         ToString(op[0]), to / from);
  }
  return {dtype, dims};
}

Value ExpandBitcast(const Expansion& op) {
  const DType dtype = op.Get(kDTypeAttr);
  if (SizeOf(dtype) == SizeOf(op[0].dtype())) return Reinterpreted(op[0], dtype);
  const DType from = UnsignedLike(op[0].dtype());
  const DType to = UnsignedLike(dtype);
  const Value words = Reinterpreted(op[0], from);
  if (SizeOf(to) > SizeOf(from))
    return Reinterpreted(Sum(Cast(words, to) * PlaceValues(to, from), -1), dtype);
  Sizes sizes = SizesOf(words);
  sizes.push_back(1);
  const Value shifted =
      primitive::Div(primitive::Reshape(words, sizes), op.Constant(PlaceValues(from, to)));
  return Reinterpreted(Cast(shifted, to), dtype);
}

const OpDef& kBitcast = RegisterComposite("Bitcast", {kDTypeAttr}, InferBitcast, ExpandBitcast);

}  // namespace

DType UnsignedLike(DType dtype) {
  if (SizeOf(dtype) > 2) return SizeOf(dtype) == 4 ? kU32 : kU64;
  return SizeOf(dtype) == 1 ? kU8 : kU16;
}

Value Bitcast(Value x, DType dtype, Location location) {
  return Apply(kBitcast, {x}, {{kDTypeAttr, dtype}}, location);
}

}  // namespace sluice
