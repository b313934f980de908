#include "compiler/numerics/taint.h"

#include <algorithm>
#include <cstring>

#include "ops/primitives/attributes.h"
#include "ops/primitives/strided.h"

namespace sluice::numerics {
namespace {

template <typename Bits>
bool LacksExponent(std::span<const std::byte> bytes, Bits all_ones) {
  bool found = false;
  for (size_t offset = 0; offset < bytes.size(); offset += sizeof(Bits)) {
    Bits bits = 0;
    std::memcpy(&bits, &bytes[offset], sizeof bits);
    found |= (bits & all_ones) == all_ones;
  }
  return !found;
}

// result = min(result, taint), with both broadcast to `dims`.
void Lower(Tensor& result, const Tensor& taint, const Dims& dims) {
  const std::span<int64_t> least = result.mutable_data<int64_t>();
  const std::span<const int64_t> source = taint.data<int64_t>();
  ForEachPosition(dims, BroadcastView(result.dims(), dims), BroadcastView(taint.dims(), dims),
                  [&](int64_t to, int64_t from) { least[to] = std::min(least[to], source[from]); });
}

// The least along all axes but those that are kept. The others get size 1.
Tensor Least(const Tensor& taint, const std::vector<int>& kept) {
  Dims dims(taint.rank(), 1);
  for (const int axis : kept) dims[axis] = taint.dims()[axis];
  Tensor result = CleanTaint(dims);
  Lower(result, taint, taint.dims());
  return result;
}

// What of an operand's taint reaches the result, in a shape that broadcasts to it. A matmul is
// followed exactly, a convolution by example and by filter, and the rest as a whole.
Tensor Reaching(const Node& node, size_t operand, const Tensor& taint) {
  if (node.op->traits.kind == Kind::kElementwise) return taint;
  if (node.op->name == "matmul") return Least(taint, {0, operand == 0 ? 1 : 2});
  if (node.op->name == "convolution") return Least(taint, {operand == 0 ? 0 : taint.rank() - 1});
  if (node.op->name == "convolution_input_gradient" && operand == 0) return Least(taint, {0});
  if (node.op->name == "convolution_filter_gradient" && operand == 1)
    return Least(taint, {taint.rank() - 1});
  return Least(taint, {}).Reshaped({});
}

}  // namespace

bool IsFinite(DType dtype, std::span<const std::byte> bytes) {
  if (dtype == kC64) dtype = kF32;
  if (!IsFloat(dtype)) return true;
  const uint64_t exponent = ((uint64_t{1} << ExponentBits(dtype)) - 1)
                            << (SignificandBits(dtype) - 1);
  if (IsHalf(dtype)) return LacksExponent<uint16_t>(bytes, exponent);
  return dtype == kF32 ? LacksExponent<uint32_t>(bytes, exponent) : LacksExponent(bytes, exponent);
}

Tensor CleanTaint(const Dims& dims) { return ReadView(kClean, BroadcastView({}, dims), dims); }

Tensor Inherit(const Node& node, std::span<const Tensor> operands,
               std::span<const std::optional<Tensor>> taints) {
  const Dims dims = node.types[0].shape.sizes();
  // Such an op can be applied to the taints themselves.
  if (node.op->traits.picks_elements) {
    std::vector<Tensor> inputs;
    for (size_t i = 0; i < operands.size(); ++i) inputs.push_back(taints[i].value_or(operands[i]));
    Attributes attributes = node.attributes;
    if (!primitive::OnlyPicks(*node.op, attributes))
      attributes.Set(primitive::kCombinerAttr, Combine::kMin);
    return node.op->evaluate({{inputs, attributes}, {kI64, dims}});
  }
  Tensor result = CleanTaint(dims);
  for (size_t i = 0; i < taints.size(); ++i) {
    if (const std::optional<Tensor>& taint = taints[i])
      Lower(result, Reaching(node, i, *taint), dims);
  }
  return result;
}

}  // namespace sluice::numerics
