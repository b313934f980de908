// GGUF's quantised weights. A block holds the codes of 32 or 256 elements, and their scales.

#include <array>
#include <cmath>

#include "importers/common/arguments.h"
#include "importers/onnx/ops/conversions.h"
#include "importers/onnx/ops/registry.h"
#include "ops/bitcast.h"
#include "ops/indexing.h"
#include "ops/picking.h"
#include "ops/primitives/primitives.h"
#include "ops/slicing.h"

namespace sluice::onnx {
namespace {

// Reads the fields of all blocks at once, as matrices of f32. Positions are in bytes.
class Blocks {
 public:
  Blocks(const Invocation& op, Value bytes) : op_(op), bytes_(bytes) {}

  Value Number(int64_t at, DType dtype = kF16) const {
    return ExpandDims(As(Bitcast(Bytes(at, SizeOf(dtype)), dtype), kF32), 1);
  }

  Value Signed(int64_t at, int64_t count) const { return Cast(Cast(Bytes(at, count), kI8), kF32); }

  // The codes in `count` bytes. Each `run` of bytes gives its lowest bits first, then its next, and
  // so on.
  Value Codes(int64_t at, int64_t count, int bits, int64_t run) const {
    std::vector<uint8_t> places;
    for (int bit = 0; bit < 8; bit += bits) places.push_back(1 << bit);
    const Size blocks = SizeAt(bytes_, 0);
    const Value shifted = primitive::Div(Reshape(Bytes(at, count), {blocks, count / run, 1, run}),
                                         op_.Constant(Tensor::Of({8 / bits, 1}, places)));
    return Cast(Reshape(shifted & ((1 << bits) - 1), {blocks, count * 8 / bits}), kF32);
  }

 private:
  Value Bytes(int64_t at, int64_t count) const { return Slice(bytes_, 1, {at, at + count}); }

  const Invocation& op_;
  Value bytes_;
};

Value ForEach(int64_t elements, Value scales) { return RepeatAlong(scales, 1, elements); }

Value Decoded(Value codes, const std::vector<float>& codebook) {
  return Gather(Tensor::Vector(codebook), Cast(codes, kI64));
}

Value NonLinear(Value codes) {
  return Decoded(codes, {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113});
}

Value FiveBits(const Blocks& b, int64_t at) {
  return (16 * b.Codes(at, 4, 1, 1)) + b.Codes(at + 4, 16, 4, 16);
}

// Eight runs of 32 elements, each with a scale and an offset of six bits.
Value WithSixBitScales(const Blocks& b, Value codes) {
  const auto six_bits = [&](int64_t at, int64_t nibble) {
    const Value bytes = b.Codes(at, 4, 8, 4);
    const Value top = Floor(bytes / 64);
    const Value low = Slice(b.Codes(12, 4, 4, 4), 1, {4 * nibble, 4 * (nibble + 1)});
    return Concat({bytes - (64 * top), low + (16 * top)}, 1);
  };
  return (ForEach(32, b.Number(0) * six_bits(4, 0)) * codes) -
         ForEach(32, b.Number(2) * six_bits(8, 1));
}

Value TwoBitK(const Blocks& b) {
  const std::vector<Value> scales = Split(b.Codes(0, 16, 4, 16), 1, 2);
  return (ForEach(16, b.Number(80) * scales[0]) * b.Codes(16, 64, 2, 32)) -
         ForEach(16, b.Number(82) * scales[1]);
}

Value ThreeBitK(const Blocks& b) {
  const Value scales = b.Codes(96, 8, 4, 8) + (16 * b.Codes(104, 4, 2, 4)) - 32;
  return ForEach(16, b.Number(108) * scales) *
         (b.Codes(32, 64, 2, 32) + (4 * b.Codes(0, 32, 1, 32)) - 4);
}

Value SixBitK(const Blocks& b) {
  return ForEach(16, b.Number(208) * b.Signed(192, 16)) *
         (b.Codes(0, 128, 4, 64) + (16 * b.Codes(128, 64, 2, 32)) - 32);
}

Value NonLinearWithScales(const Blocks& b) {
  const Value scales = b.Codes(4, 4, 4, 1) + (16 * b.Codes(2, 2, 2, 1)) - 32;
  return ForEach(32, b.Number(0) * scales) * NonLinear(b.Codes(8, 128, 4, 16));
}

// Floats of four bits, doubled, that share an exponent.
Value Microscaled(const Blocks& b) {
  std::vector<float> powers(256);
  for (int exponent = 0; float& power : powers) power = std::ldexp(1.0F, exponent++ - 128);
  return Decoded(b.Codes(0, 1, 8, 1), powers) *
         Decoded(b.Codes(1, 16, 4, 16), {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12});
}

struct Format {
  std::string_view name;
  int64_t elements;
  int64_t bytes;
  Value (*decode)(const Blocks&);
};

constexpr auto kFormats = std::to_array<Format>({
    {"gguf:q4_0", 32, 18,
     [](const Blocks& b) { return b.Number(0) * (b.Codes(2, 16, 4, 16) - 8); }},
    {"gguf:q4_1", 32, 20,
     [](const Blocks& b) { return (b.Number(0) * b.Codes(4, 16, 4, 16)) + b.Number(2); }},
    {"gguf:q5_0", 32, 22, [](const Blocks& b) { return b.Number(0) * (FiveBits(b, 2) - 16); }},
    {"gguf:q5_1", 32, 24,
     [](const Blocks& b) { return (b.Number(0) * FiveBits(b, 4)) + b.Number(2); }},
    {"gguf:q8_0", 32, 34, [](const Blocks& b) { return b.Number(0) * b.Signed(2, 32); }},
    {"gguf:q8_1", 32, 36, [](const Blocks& b) { return b.Number(0) * b.Signed(4, 32); }},
    {"gguf:q2_k", 256, 84, TwoBitK},
    {"gguf:q3_k", 256, 110, ThreeBitK},
    {"gguf:q4_k", 256, 144,
     [](const Blocks& b) { return WithSixBitScales(b, b.Codes(16, 128, 4, 32)); }},
    {"gguf:q5_k", 256, 176,
     [](const Blocks& b) {
       return WithSixBitScales(b, b.Codes(48, 128, 4, 32) + (16 * b.Codes(16, 32, 1, 32)));
     }},
    {"gguf:q6_k", 256, 210, SixBitK},
    {"gguf:q8_k", 256, 292, [](const Blocks& b) { return b.Number(0, kF32) * b.Signed(4, 256); }},
    {"gguf:iq4_nl", 32, 18,
     [](const Blocks& b) { return b.Number(0) * NonLinear(b.Codes(2, 16, 4, 16)); }},
    {"gguf:iq4_xs", 256, 136, NonLinearWithScales},
    {"gguf:tq2_0", 256, 66,
     [](const Blocks& b) { return b.Number(64) * (b.Codes(0, 64, 2, 32) - 1); }},
    {"gguf:mxfp4", 32, 17, Microscaled},
});

Value ExpandDequantizePacked(const Invocation& op) {
  const auto& name = op.Get<std::string>("format");
  const auto* format = std::ranges::find(kFormats, name, &Format::name);
  if (format == kFormats.end()) FailAsUnsupported("format", "\"" + name + "\"");
  const auto& shape = op.Get<Dims>("shape");
  const int64_t blocks = ElementCount(shape) / format->elements;
  if (shape.empty() || shape.back() % format->elements != 0) {
    Fail("invalid-argument", "the rows of %s are not whole blocks of %d elements", ToString(shape),
         format->elements);
  }
  const Value bytes = OfSizes(op[0], {blocks * format->bytes}, "the packed data");
  const Value elements = format->decode({op, Reshape(bytes, {blocks, format->bytes})});
  return As(Reshape(elements, shape), op.Type("output_dtype", kF32));
}

const bool kRegistered = RegisterOnnxOps({
    {"DequantizePacked", 29, "u8 -> output_dtype|f32", "format output_dtype shape",
     ExpandDequantizePacked},
});

}  // namespace
}  // namespace sluice::onnx
