#include "ops/primitives/dequantize.h"

#include "ops/primitives/math.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/rules.h"

namespace sluice::primitive {
namespace {

constexpr Attr<int64_t> kBitsAttr("bits");
constexpr Attr<bool> kRoundsActivationsAttr("rounds_activations");

TensorType InferDequantize(const Inference& op) {
  const int64_t bits = op.Get(kBitsAttr);
  Expect(bits == 2 || bits == 4 || bits == 8, "codes of 2, 4 or 8 bits");
  Expect(op[0].dtype == kU8 || (op[0].dtype == kI8 && bits == 8), "codes in bytes");
  Expect(op[1].dtype == op[2].dtype && (op[1].dtype == kF32 || op[1].dtype == kF64),
         "scales and zero points of f32 or f64");
  const Sizes codes = SizesOfRank(op[0], 3);
  const Sizes blocks = {codes[0], codes[1]};
  Expect(SizesOfRank(op[1], 2) == blocks && SizesOfRank(op[2], 2) == blocks,
         "a scale and a zero point for each block");
  return {op[1].dtype, {codes[0], ElementCount(Sizes{codes[1], codes[2], 8 / bits})}};
}

template <typename Float>
Tensor Dequantized(const Evaluation& op) {
  const int64_t bits = op.Get(kBitsAttr);
  const int64_t length = op[0].dims()[2];
  const bool is_signed = op[0].dtype() == kI8;
  Tensor result = Tensor::Uninitialized(op.result.dtype, op.result.shape.sizes());
  auto element = result.mutable_data<Float>().begin();
  for (int64_t block = 0; block < op[1].size(); ++block) {
    const Float scale = op[1].data<Float>()[block];
    const Float zero_point = op[2].data<Float>()[block];
    for (const std::byte byte : op[0].bytes().subspan(block * length, length)) {
      for (int64_t shift = 0; shift < 8; shift += bits) {
        const int code = is_signed ? std::to_integer<int8_t>(byte)
                                   : std::to_integer<int>(byte >> shift) & ((1 << bits) - 1);
        *element++ = (static_cast<Float>(code) - zero_point) * scale;
      }
    }
  }
  return result;
}

Value DequantizeGradient(const Backward& op) {
  const int64_t bits = op.Get(kBitsAttr);
  const auto by_block = [&](Value x) {
    const Sizes blocks = SizesOf(op[1]);
    return Reshape(Reduce(Reshape(x, {blocks[0], blocks[1], SizeAt(op[0], 2) * (8 / bits)}),
                          Combine::kAdd, {2}),
                   blocks);
  };
  if (op.input == 2) return -by_block(op.gradient) * op[1];
  return by_block(op.gradient * Dequantize(op[0], Filled(op[1], 1), op[2], {bits}));
}

const OpDef& kDequantize = RegisterOp({
    .name = "dequantize",
    .attributes = {kBitsAttr, kRoundsActivationsAttr},
    .traits = {Kind::kOpaque},
    .infer = InferDequantize,
    .evaluate =
        [](const Evaluation& op) {
          return op.result.dtype == kF32 ? Dequantized<float>(op) : Dequantized<double>(op);
        },
    .gradient = DequantizeGradient,
});

}  // namespace

Value Dequantize(Value codes, Value scales, Value zero_points, const CodeFormat& format) {
  return Apply(kDequantize, {codes, scales, zero_points},
               {{kBitsAttr, format.bits}, {kRoundsActivationsAttr, format.rounds_activations}});
}

}  // namespace sluice::primitive
