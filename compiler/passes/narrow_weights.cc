#include "compiler/passes/narrow_weights.h"

#include <bit>
#include <cmath>

namespace sluice::ir {
namespace {

// Fewer stay in the caches anyway.
constexpr int64_t kMinElements = 1 << 13;

// Each writes the narrow form of `x`, and returns the bits in which that differs from it.
uint32_t ToInteger(float x, int8_t& narrow) {
  narrow = static_cast<int8_t>(std::abs(x) < 128 || x == -128 ? x : 0);
  return std::bit_cast<uint32_t>(x) ^ std::bit_cast<uint32_t>(static_cast<float>(narrow));
}

uint32_t ToBFloat16(float x, uint16_t& narrow) {
  narrow = std::bit_cast<uint32_t>(x) >> 16;
  return std::bit_cast<uint32_t>(x) & 0xffffU;
}

uint32_t ToHalf(float x, uint16_t& narrow) {
  constexpr float kLeastNormal = 0x1p-14F;
  constexpr uint32_t kExponentGap = (127 - 15) << 23;
  // A subnormal half has the fraction of its sum with the least normal one.
  const float magnitude = std::abs(x);
  const float offset = magnitude < kLeastNormal ? kLeastNormal : 0;
  const float sum = magnitude + offset;
  const uint32_t bits = std::bit_cast<uint32_t>(sum) - kExponentGap - (offset > 0 ? 1U << 23 : 0);
  narrow = ((std::bit_cast<uint32_t>(x) >> 16) & 0x8000U) | (bits >> 13);
  return (bits & 0x1fffU) | static_cast<uint32_t>(sum - offset != magnitude || sum > 65504);
}

// A panel at a time, so that the wide form is never whole in memory.
template <typename Narrow, uint32_t (*kConvert)(float, Narrow&)>
std::optional<Tensor> NarrowedTo(DType dtype, const LazyTensor& panels) {
  const Dims dims = panels.dims();
  Tensor result = Tensor::Uninitialized(dtype, dims);
  auto* narrow = reinterpret_cast<Narrow*>(result.mutable_bytes().data());
  std::vector<float> wide(dims[2] * dims[3]);
  for (int64_t panel = 0; panel < dims[0] * dims[1]; ++panel) {
    panels.ReadBlock(2, panel, reinterpret_cast<std::byte*>(wide.data()));
    uint32_t lost = 0;
    for (const float x : wide) lost |= kConvert(x, *narrow++);
    if (lost != 0) return std::nullopt;
  }
  return result;
}

}  // namespace

bool MayBeNarrow(mlir::Value weight) {
  return DTypeOf(weight) == kF32 && NumElements(weight) >= kMinElements &&
         llvm::all_of(weight.getUses(), [](mlir::OpOperand& use) {
           return NeedsLayout(use) && !IsLibraryCall(use.getOwner());
         });
}

std::optional<Tensor> Narrowed(const LazyTensor& panels, std::span<const DType> types) {
  for (const DType dtype : types) {
    std::optional<Tensor> narrow;
    if (dtype == kI8) narrow = NarrowedTo<int8_t, ToInteger>(dtype, panels);
    if (dtype == kBF16) narrow = NarrowedTo<uint16_t, ToBFloat16>(dtype, panels);
    if (dtype == kF16) narrow = NarrowedTo<uint16_t, ToHalf>(dtype, panels);
    if (narrow) return narrow;
  }
  return std::nullopt;
}

}  // namespace sluice::ir
