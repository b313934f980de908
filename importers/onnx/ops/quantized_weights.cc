// ONNX Runtime's ops for weights of a few bits, with a scale for each block.

#include <bit>

#include "importers/common/arguments.h"
#include "importers/onnx/ops/conversions.h"
#include "importers/onnx/ops/linear_algebra.h"
#include "importers/onnx/ops/registry.h"
#include "ops/indexing.h"
#include "ops/primitives/dequantize.h"
#include "ops/primitives/primitives.h"
#include "ops/slicing.h"

namespace sluice::onnx {
namespace {

// The level at which a model lets its activations be rounded to bytes.
constexpr int64_t kInt8Accuracy = 4;

int64_t BitsOf(const Invocation& op) {
  const int64_t bits = op.Int("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8) FailAsUnsupported("bits", std::to_string(bits));
  return bits;
}

int64_t BlockOf(const Invocation& op, int64_t fallback) {
  const int64_t block = ElementCount(Dims{op.Int("block_size", fallback)});
  if (block < 16 || !std::has_single_bit(static_cast<uint64_t>(block)))
    Fail("invalid-argument", "`block_size` must be a power of two from 16 up, not %d", block);
  return block;
}

// Writers differ in the shapes that they give these.
Value Shaped(Value x, const Sizes& sizes, const char* role) {
  if (ElementCount(SizesOf(x)) != ElementCount(sizes))
    Fail("shape-mismatch", "%s must have as many elements as %s, but it is %s", role,
         ToString(Shape(sizes)), ToString(x.type()));
  return Reshape(x, sizes);
}

// The first `count` codes of each row of bytes, as f32.
Value Unpacked(const Invocation& op, Value bytes, int64_t bits, int64_t count) {
  const Sizes blocks = {SizeAt(bytes, 0), 1};
  return Slice(primitive::Dequantize(ExpandDims(bytes, 1), Filled(op, 1.0F, blocks),
                                     Zeros(op, kF32, blocks), {bits}),
               1, {0, count});
}

Value ExpandMatMulNBits(const Invocation& op) {
  if (op.HasInput(4))
    Fail("unsupported-attribute", "`MatMulNBits` with group indices is not supported");
  if (op.Flag("weight_prepacked"))
    FailAsUnsupported("weight_prepacked", std::to_string(op.Int("weight_prepacked", 0)));
  const int64_t bits = BitsOf(op);
  const int64_t block = BlockOf(op, 0);
  const int64_t depth = ElementCount(Dims{op.Get<int64_t>("K")});
  const int64_t columns = op.Get<int64_t>("N");
  const int64_t blocks = (depth + block - 1) / block;
  RequireMinimumRank(op[0].type(), 1);
  if (SizeAt(op[0], -1) != depth)
    Fail("shape-mismatch", "`K` is %d, but the input is %s", depth, ToString(op[0].type()));

  const Value codes = Shaped(op[1], {columns, blocks, block * bits / 8}, "`B`");
  const Value scales = Cast(Shaped(op[2], {columns, blocks}, "`scales`"), kF32);
  Value zero_points = primitive::Filled(scales, 1 << (bits - 1));
  if (op.HasInput(3) && op[3].dtype() == kU8) {
    zero_points = Unpacked(op, Shaped(op[3], {columns, ((blocks * bits) + 7) / 8}, "`zero_points`"),
                           bits, blocks);
  } else if (op.HasInput(3)) {
    zero_points = Cast(Shaped(op[3], {columns, blocks}, "`zero_points`"), kF32);
  }
  const Value weights = primitive::Dequantize(codes, scales, zero_points,
                                              {bits, op.Int("accuracy_level", 0) == kInt8Accuracy});
  Dims spare(op[0].rank());
  spare.back() = (blocks * block) - depth;
  Value y = MatrixProduct(Pad(As(op[0], kF32), Dims(spare.size()), spare), SwapAxes(weights));
  if (op.HasInput(5)) y += As(OfSizes(op[5], {columns}, "the bias"), kF32);
  return As(y, op[0].dtype());
}

// Only the rows that are picked are widened. An index out of range fails, as in `Gather`.
Value ExpandGatherBlockQuantized(const Invocation& op) {
  const Value table = OfRank(op[0], 2, "the table");
  if (NormalizeAxis(op.Int("gather_axis", 0), 2) != 0 ||
      NormalizeAxis(op.Int("quantize_axis", 1), 2) != 1)
    Fail("unsupported-attribute",
         "`GatherBlockQuantized` is supported for rows whose blocks lie along them");
  // A table of int4 or uint4 has been widened to i8.
  const bool is_packed = table.dtype() == kU8;
  if (!is_packed && table.dtype() != kI8)
    Fail("unsupported-dtype", "the table must hold integers, not %s", ToString(table.type()));
  const int64_t bits = is_packed ? BitsOf(op) : 8;
  const int64_t block = BlockOf(op, 128);
  const int64_t width = SizeAt(table, 1) * 8 / bits;
  const int64_t blocks = (width + block - 1) / block;
  const Size count = ElementCount(SizesOf(op[1]));
  const auto rows = [&](size_t input, int64_t length, const char* role) {
    const Value all = OfSizes(op[input], {SizeAt(table, 0), length}, role);
    return ExpandAs(op, "Gather", {all, Reshape(op[1], Sizes{count})})[0];
  };

  const int64_t bytes = block * bits / 8;
  const Value codes =
      Pad(rows(0, SizeAt(table, 1), "the table"), {0, 0}, {0, (blocks * bytes) - SizeAt(table, 1)});
  const Value scales = Cast(rows(2, blocks, "the scales"), kF32);
  const Value zero_points =
      op.HasInput(3)
          ? Unpacked(op, rows(3, ((blocks * bits) + 7) / 8, "the zero points"), bits, blocks)
          : primitive::Filled(scales, is_packed ? 1 << (bits - 1) : 0);
  const Value picked =
      primitive::Dequantize(Reshape(codes, {count, blocks, bytes}), scales, zero_points, {bits});
  Sizes sizes = SizesOf(op[1]);
  sizes.emplace_back(width);
  return As(Reshape(Slice(picked, 1, {0, width}), sizes), op[2].dtype());
}

// The levels of bitsandbytes' two formats. A byte has its first code in its highest bits.
Tensor LevelsOf(int64_t format) {
  if (format == 0) {
    std::vector<float> levels = {0, 1.0F / 192, 2.0F / 3, 1, 1.0F / 3, 0.5, 1.0F / 6, 0.25};
    for (int i = 0; i < 8; ++i) levels.push_back(-levels[i]);
    return Tensor::Vector(levels);
  }
  if (format != 1) FailAsUnsupported("quant_type", std::to_string(format));
  return Tensor::Vector<float>({-1, -0.6961928, -0.52507305, -0.39491749, -0.28444138, -0.18477343,
                                -0.091050036, 0, 0.0795803, 0.1609302, 0.2461123, 0.33791524,
                                0.44070983, 0.562617, 0.72295684, 1});
}

Value ExpandMatMulBnb4(const Invocation& op) {
  const Dims matrix = {op.Get<int64_t>("N"), op.Get<int64_t>("K")};
  const int64_t count = ElementCount(matrix);
  const int64_t block = BlockOf(op, 0);
  const int64_t blocks = (count + block - 1) / block;
  const Value bytes =
      Pad(Shaped(op[1], {(count + 1) / 2}, "`B`"), {0}, {(blocks * block / 2) - ((count + 1) / 2)});
  const Value codes =
      Cast(Stack({primitive::Div(bytes, op.Constant(uint8_t{16})), bytes & 15}, 1), kI64);
  const Value levels = primitive::Gather(
      op.Constant(LevelsOf(op.Get<int64_t>("quant_type")).Reshaped({1, 1, 16, 1})),
      Reshape(codes, {1, -1}));
  const Value scaled =
      Reshape(levels, {blocks, block}) * Cast(Shaped(op[2], {blocks, 1}, "`absmax`"), kF32);
  const Value weights = Reshape(Slice(Reshape(scaled, {-1}), 0, {0, count}), matrix);
  return As(MatrixProduct(As(op[0], kF32), op.Flag("transB", true) ? SwapAxes(weights) : weights),
            op[0].dtype());
}

const bool kRegistered = RegisterOnnxOps({
    {"com.microsoft.MatMulNBits", 1, "T, u8, T, _?, _?, T? -> T",
     "K N accuracy_level bits block_size weight_prepacked", ExpandMatMulNBits},
    {"com.microsoft.GatherBlockQuantized", 1, "Q, _, T, Q? -> T",
     "bits block_size gather_axis quantize_axis", ExpandGatherBlockQuantized},
    {"com.microsoft.MatMulBnb4", 1, "T, u8, T -> T",
     "K N block_size quant_type training_mode transB", ExpandMatMulBnb4},
});

}  // namespace
}  // namespace sluice::onnx
