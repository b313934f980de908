#include "ops/quantized_matrix.h"

#include <algorithm>
#include <cmath>

#include "ops/array.h"
#include "ops/primitives/dequantize.h"
#include "ops/primitives/math.h"

namespace sluice {
namespace {

TensorType InferMatrix(const Inference& op) {
  const int64_t bits = op.Get(kBitsAttr);
  const Shape& codes = op[0].shape;
  const bool is_sound = (bits == 4 || bits == 8) && op[0].dtype == kU8 && codes.rank() == 3 &&
                        codes.is_static() && op[1] == TensorType{kF32, {codes[0], codes[1]}} &&
                        op[2] == TensorType{kU8, op[1].shape} && IsFloat(op.Get(kDTypeAttr));
  if (!is_sound)
    Fail("invalid-node", "the codes, scales and zero points of a quantised matrix do not fit");
  const Dim length = ElementCount(Dims{codes[1].size(), codes[2].size(), 8 / bits});
  return {op.Get(kDTypeAttr),
          op.Get(kTransposedAttr) ? Shape{length, codes[0]} : Shape{codes[0], length}};
}

Value ExpandMatrix(const Expansion& op) {
  const Value rows = primitive::Dequantize(op[0], op[1], Cast(op[2], kF32), {op.Get(kBitsAttr)});
  return Cast(op.Get(kTransposedAttr) ? SwapAxes(rows) : rows, op.Get(kDTypeAttr));
}

const OpDef& kMatrix = RegisterComposite(
    "QuantizedMatrix", {kBitsAttr, kDTypeAttr, kTransposedAttr}, InferMatrix, ExpandMatrix);

}  // namespace

std::optional<QuantizedMatrix> QuantizeRows(const Tensor& matrix, int64_t bits, int64_t block) {
  const std::span<const float> elements = matrix.data<float>();
  if (!std::ranges::all_of(elements, [](float x) { return std::isfinite(x); })) return std::nullopt;
  const Dims blocks = {matrix.dims()[0], matrix.dims()[1] / block};
  QuantizedMatrix result = {Tensor::Zeros(kU8, {blocks[0], blocks[1], block * bits / 8}),
                            Tensor::Uninitialized(kF32, blocks),
                            Tensor::Uninitialized(kU8, blocks)};
  const std::span<uint8_t> codes = result.codes.mutable_data<uint8_t>();
  const double top = (1 << bits) - 1;
  for (int64_t i = 0; i < result.scales.size(); ++i) {
    const auto [least, most] = std::ranges::minmax(elements.subspan(i * block, block));
    const double low = std::min(least, 0.0F);
    const double scale = std::max(static_cast<float>((std::max(most, 0.0F) - low) / top),
                                  std::numeric_limits<float>::min());
    const double zero_point = std::min(std::nearbyint(-low / scale), top);
    result.scales.mutable_data<float>()[i] = static_cast<float>(scale);
    result.zero_points.mutable_data<uint8_t>()[i] = static_cast<uint8_t>(zero_point);
    for (int64_t at = i * block; at < (i + 1) * block; ++at) {
      const auto code =
          static_cast<int>(std::clamp(std::nearbyint(elements[at] / scale) + zero_point, 0.0, top));
      codes[at * bits / 8] |= code << (at * bits % 8);
    }
  }
  return result;
}

const OpDef& QuantizedMatrixOp() { return kMatrix; }

}  // namespace sluice
