#include "compiler/numerics/taint.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "frontend/op_def.h"
#include "ops/primitives/strided.h"

namespace sluice::numerics {
namespace {

// These treat integers as they do floats, so they can be applied to the taints themselves.
constexpr auto kMoving = std::to_array<std::string_view>(
    {"select", "reshape", "broadcast", "transpose", "slice", "pad", "concat", "windows", "gather",
     "scatter", "reduce", "cumulative"});
constexpr auto kMixing =
    std::to_array<std::string_view>({"matmul", "convolution", "convolution_input_gradient",
                                     "convolution_filter_gradient", "overlap_add"});

bool IsAmong(std::span<const std::string_view> names, const Node& node) {
  return std::ranges::count(names, node.op->name) > 0;
}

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

// result[i] = min(result[i], taint[view(i)]).
void Lower(Tensor& result, const Tensor& taint, const StridedView& view) {
  const std::span<int64_t> least = result.mutable_data<int64_t>();
  const std::span<const int64_t> source = taint.data<int64_t>();
  ForEachPosition(result.dims(), {RowMajorStrides(result.dims())}, view,
                  [&](int64_t to, int64_t from) { least[to] = std::min(least[to], source[from]); });
}

// The least along all axes but those that are kept. The others get size 1.
Tensor Least(const Tensor& taint, const std::vector<int>& kept) {
  Dims dims(taint.rank(), 1);
  for (const int axis : kept) dims[axis] = taint.dims()[axis];
  Tensor result = CleanTaint(dims);
  const std::span<int64_t> least = result.mutable_data<int64_t>();
  const std::span<const int64_t> source = taint.data<int64_t>();
  ForEachPosition(taint.dims(), BroadcastView(dims, taint.dims()), {RowMajorStrides(taint.dims())},
                  [&](int64_t to, int64_t from) { least[to] = std::min(least[to], source[from]); });
  return result;
}

// What of an operand's taint reaches the result, in a shape that broadcasts to it. A matmul is
// followed exactly, a convolution by example and by filter, and the rest as a whole.
Tensor Reaching(const Node& node, size_t operand, const Tensor& taint) {
  if (IsElementwise(node)) return taint;
  if (node.op->name == "matmul") return Least(taint, {0, operand == 0 ? 1 : 2});
  if (node.op->name == "convolution") return Least(taint, {operand == 0 ? 0 : taint.rank() - 1});
  if (node.op->name == "convolution_input_gradient" && operand == 0) return Least(taint, {0});
  if (node.op->name == "convolution_filter_gradient" && operand == 1)
    return Least(taint, {taint.rank() - 1});
  return Least(taint, {}).Reshaped({});
}

}  // namespace

bool IsFinite(DType dtype, std::span<const std::byte> bytes) {
  if (dtype == kF16) return LacksExponent<uint16_t>(bytes, 0x7c00U);
  if (dtype == kBF16) return LacksExponent<uint16_t>(bytes, 0x7f80U);
  if (dtype == kF32 || dtype == kC64) return LacksExponent<uint32_t>(bytes, 0x7f80'0000U);
  return dtype != kF64 || LacksExponent<uint64_t>(bytes, uint64_t{0x7ff} << 52U);
}

Tensor CleanTaint(const Dims& dims) { return ReadView(kClean, BroadcastView({}, dims), dims); }

bool IsElementwise(const Node& node) {
  return !IsAmong(kMoving, node) && !IsAmong(kMixing, node) && node.op->role == Role::kCompute;
}

Tensor Inherit(const Node& node, std::span<const Tensor> operands,
               std::span<const std::optional<Tensor>> taints) {
  const Dims dims = node.types[0].shape.sizes();
  if (IsAmong(kMoving, node)) {
    std::vector<Tensor> inputs;
    for (size_t i = 0; i < operands.size(); ++i) inputs.push_back(taints[i].value_or(operands[i]));
    Attributes attributes = node.attributes;
    if (attributes.GetOr<std::string>("combiner", "replace") != "replace")
      attributes.Set("combiner", "min");
    return node.op->evaluate({{inputs, attributes}, {kI64, dims}});
  }
  Tensor result = CleanTaint(dims);
  for (size_t i = 0; i < taints.size(); ++i) {
    if (const std::optional<Tensor>& taint = taints[i]) {
      const Tensor reaching = Reaching(node, i, *taint);
      Lower(result, reaching, BroadcastView(reaching.dims(), dims));
    }
  }
  return result;
}

}  // namespace sluice::numerics
