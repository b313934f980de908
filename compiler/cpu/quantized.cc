#include "compiler/cpu/quantized.h"

#include <numeric>

#include "compiler/codegen/reads.h"
#include "compiler/cpu/kernels/tiling.h"
#include "compiler/cpu/packing.h"
#include "compiler/dialect/bridge.h"
#include "compiler/passes/expansions.h"
#include "compiler/passes/quantized_operand.h"

namespace sluice::cpu {
namespace {

using ir::kBytesPerWord;
using ir::QuantizedOperand;
using ir::SizeAt;
using ir::SizesOf;
using ir::TensorBuilder;
using ir::Viewed;

// So many products of centred bytes cannot overflow i32.
constexpr int64_t kMaxExactDepth = 1 << 15;
// Activations are rounded in runs no longer than this, whatever the weights' blocks.
constexpr int64_t kLongestRun = 32;
constexpr int64_t kShortestRun = 16;
constexpr int64_t kVectorsPerBlockPanel = 2;

codegen::Position AnyPosition(codegen::IndexContext& indices, const Sizes& sizes) {
  codegen::Position position;
  for (const Size size : sizes)
    position.push_back(Same(size, 1) ? codegen::Index() : indices.Variable(0, size - 1));
  return position;
}

// Where the operand's element at `position` lies in the source.
codegen::Index OffsetIn(const Viewed& viewed, codegen::Position position) {
  for (mlir::Operation* view : viewed.views)
    position = codegen::ReadsOf(view, position)[0].position;
  return codegen::Linearize(position, SizesOf(viewed.source));
}

// An operand of a matmul, whose zero point and scale are the same all along the depth.
class Factor {
 public:
  static std::optional<Factor> Match(mlir::Value matrices, size_t depth_axis) {
    const std::optional<QuantizedOperand> parts = QuantizedOperand::Match(matrices);
    if (!parts) return std::nullopt;
    Factor factor(*parts, SizesOf(matrices), depth_axis);
    if (factor.Varies(parts->zero_point) || factor.Varies(parts->scale)) return std::nullopt;
    return factor;
  }

  const QuantizedOperand& parts() const { return parts_; }

  // The codes as u8 or i8, and their zero point as i32, which is null for zero.
  std::pair<mlir::Value, mlir::Value> As(DType byte, TensorBuilder& build) const {
    mlir::Value codes = parts_.codes.source;
    if (ir::DTypeOf(codes) == kI32) codes = build.Cast(codes, kI8);
    mlir::Value zero_point =
        parts_.zero_point ? build.Cast(Across(*parts_.zero_point, build), kI32) : nullptr;
    if (ir::DTypeOf(codes) != byte) {
      codes = build.Binary<ir::XorOp>(build.Cast(codes, byte), build.Splat(128, byte, {}));
      const mlir::Value shift = build.Splat(byte == kU8 ? 128 : -128, kI32, {});
      zero_point = zero_point ? build.Binary<ir::AddOp>(zero_point, shift) : shift;
    }
    const bool is_single = zero_point && ir::RankOf(zero_point) == 0;
    return {parts_.codes.Of(codes, build, is_single ? build.Cast(zero_point, byte) : nullptr),
            zero_point};
  }

  mlir::Value Scaled(mlir::Value products, TensorBuilder& build) const {
    return parts_.scale ? build.Binary<ir::MulOp>(products, Across(*parts_.scale, build))
                        : products;
  }

 private:
  Factor(QuantizedOperand parts, Sizes sizes, size_t depth_axis)
      : parts_(std::move(parts)), sizes_(std::move(sizes)), depth_axis_(depth_axis) {}

  // It is read at the start of the depth, so that must not be padding either.
  bool Varies(const std::optional<Viewed>& part) const {
    if (!part || part->IsScalar() || Same(sizes_[depth_axis_], 1)) return false;
    codegen::IndexContext indices;
    codegen::Position position = AnyPosition(indices, sizes_);
    if (OffsetIn(*part, position).Uses(position[depth_axis_].AsTerm())) return true;
    position[depth_axis_] = 0;
    return llvm::any_of(part->views, [&](mlir::Operation* view) {
      const codegen::Read read = codegen::ReadsOf(view, position)[0];
      position = read.position;
      return !read.guards.empty();
    });
  }

  // A scalar, or what broadcasts to the product.
  mlir::Value Across(const Viewed& part, TensorBuilder& build) const {
    if (const std::optional<Tensor> splat = ir::SplatValue(part.source))
      return build.Constant(*splat);
    if (part.IsScalar()) return build.Reshape(part.source, {});
    Sizes sizes = sizes_;
    sizes[depth_axis_] = 1;
    return build.Slice(part.Of(part.source, build), {0, 0, 0}, sizes);
  }

  QuantizedOperand parts_;
  Sizes sizes_;
  size_t depth_axis_;
};

bool GainsFromBytes(DType dtype, Size depth, const Target& target) {
  return depth.is_constant() &&
         (dtype == kI32 || (target.HasFastBytes() && depth <= kMaxExactDepth));
}

// [n, depth, ...] as [1, panels, depth, width * ...].
mlir::Value PanelsOfRows(mlir::Value rows, int64_t width, TensorBuilder& build) {
  const Sizes sizes = SizesOf(rows);
  const Size count = CeilDiv(sizes[0], width);
  const Sizes result = {1, count, sizes[1], width * sizes[2]};
  if (const std::optional<Tensor> splat = ir::SplatValue(rows))
    return build.Splat(*splat, splat->dtype(), result);
  rows = build.Pad(rows, {0, 0, 0}, {(count * width) - sizes[0], 0, 0});
  return build.Reshape(
      build.Transpose(build.Reshape(rows, {count, width, sizes[1], sizes[2]}), {0, 2, 1, 3}),
      result);
}

// The `dequantize` that these matrices are the transpose of, or null.
ir::DequantizeOp TurnedWeights(mlir::Value matrices) {
  Viewed viewed = {matrices};
  while (mlir::isa_and_present<ir::ReshapeOp, ir::TransposeOp>(viewed.source.getDefiningOp())) {
    viewed.views.push_back(viewed.source.getDefiningOp());
    viewed.source = viewed.views.back()->getOperand(0);
  }
  auto weights = viewed.source.getDefiningOp<ir::DequantizeOp>();
  const Sizes sizes = SizesOf(matrices);
  if (!weights || ir::HasOpenSizes(weights) || !Same(Sizes{sizes[2], sizes[1]}, SizesOf(weights)))
    return nullptr;
  codegen::IndexContext indices;
  const codegen::Position at = AnyPosition(indices, sizes);
  return OffsetIn(viewed, at) == (at[2] * sizes[1]) + at[1] ? weights : nullptr;
}

// The same convolution, by a filter whose rows end in so many zeros.
mlir::Value WithMoreTaps(ir::ConvolutionOp op, int64_t more, TensorBuilder& build) {
  Sizes zeros(ir::RankOf(op), 0);
  zeros.end()[-3] = more;
  Dims high = op.getHigh();
  high.back() += more;
  return build.Make<ir::ConvolutionOp>(
      SizesOf(op), op.getInput(), build.Pad(op.getFilter(), Dims(zeros.size(), 0), zeros),
      op.getStrides(), op.getDilations(), op.getLow(), high, op.getGroups());
}

}  // namespace

// The sum of (a - p)(b - q) is that of ab, less p times that of b, less q times that of a - p.
mlir::Value ByteMatMul(ir::MatMulOp op, TensorBuilder& build, const Target& target) {
  const Size depth = SizeAt(op.getLhs(), 2);
  const std::optional<Factor> left = Factor::Match(op.getLhs(), 2);
  const std::optional<Factor> right = Factor::Match(op.getRhs(), 1);
  if (!left || !right || !GainsFromBytes(ir::DTypeOf(op), depth, target)) return nullptr;
  const auto [a, p] = left->As(kU8, build);
  const auto [b, q] = right->As(kI8, build);
  const auto total = [&](mlir::Value bytes, int64_t axis) {
    return build.Reduce(build.Cast(bytes, kI32), Combine::kAdd, {axis});
  };
  mlir::Value sums = ProductOfWords(a, b, SizesOf(op), build, target);
  const auto take_away = [&](mlir::Value totals, mlir::Value zero_point) {
    sums = build.Binary<ir::SubOp>(
        sums, build.Binary<ir::MulOp>(build.Broadcast(totals, SizesOf(op)), zero_point));
  };
  if (p) take_away(total(b, 1), p);
  if (q) {
    const mlir::Value rows = total(a, 2);
    take_away(p ? build.Binary<ir::SubOp>(
                      rows, build.Binary<ir::MulOp>(p, build.Splat(int64_t{depth}, kI32, {})))
                : rows,
              q);
  }
  return right->Scaled(left->Scaled(build.Cast(sums, ir::DTypeOf(op)), build), build);
}

mlir::Value ByteConvolution(ir::ConvolutionOp op, TensorBuilder& build, const Target& target) {
  const Sizes filter = SizesOf(op.getFilter());
  const Size depth = ir::TotalSize(op.getFilter()) / filter.back();
  if (ir::IsDepthwise(op) || !GainsFromBytes(ir::DTypeOf(op), depth, target) ||
      !QuantizedOperand::Match(op.getInput()) || !QuantizedOperand::Match(op.getFilter()))
    return nullptr;
  // A window's row lies together in memory, unless it has gaps.
  const bool has_whole_rows = op.getGroups() == 1 && op.getDilations().back() == 1;
  const int64_t taps = filter.end()[-3];
  const int64_t channels = filter.end()[-2];
  if ((has_whole_rows ? taps * channels : channels) % kBytesPerWord == 0)
    return ir::ConvolutionAsMatMul(op, build);
  const int64_t step = kBytesPerWord / std::gcd(channels, kBytesPerWord);
  const int64_t more = llvm::alignTo(taps, step) - taps;
  if (has_whole_rows && more < taps) return WithMoreTaps(op, more, build);
  return ir::DTypeOf(op) == kI32 ? ir::ConvolutionAsMatMul(op, build) : nullptr;
}

mlir::Value ScaleAfterMatMul(ir::MatMulOp op, TensorBuilder& build) {
  const std::optional<Factor> weights = Factor::Match(op.getRhs(), 1);
  if (!weights || !weights->parts().scale) return nullptr;
  const Viewed& centred = weights->parts().centred;
  return weights->Scaled(
      build.Make<ir::MatMulOp>(SizesOf(op), op.getLhs(), centred.Of(centred.source, build)), build);
}

mlir::Value BlockMatMul(ir::MatMulOp op, TensorBuilder& build, const Target& target) {
  ir::DequantizeOp weights = TurnedWeights(op.getRhs());
  if (!weights || ir::DTypeOf(op) != kF32) return nullptr;
  const Dims codes = ir::DimsOf(weights.getCodes());
  const uint64_t bits = weights.getBits();
  const int64_t block = codes[2] * 8 / static_cast<int64_t>(bits);
  if (block % kShortestRun != 0) return nullptr;
  const int64_t run = block % kLongestRun == 0 ? kLongestRun : kShortestRun;

  mlir::Value lhs = op.getLhs();
  if (weights.getRoundsActivations() && ir::DTypeOf(weights.getCodes()) == kU8 &&
      target.dot != DotInstructions::kNone) {
    const Size rows = SizeAt(op, 1);
    const int64_t runs = codes[1] * block / run;
    const int64_t bytes = run + ir::QuantizeRunsOp::kTrailerBytes;
    lhs = build.MakeOfType<ir::QuantizeRunsOp>(kU8, {rows, runs, bytes},
                                               build.Reshape(lhs, {rows, runs, run}), bits);
    lhs = build.Reshape(lhs, {1, rows, runs * bytes});
  }
  const int64_t width = kVectorsPerBlockPanel * target.Lanes(kF32);
  const auto panels = [&](mlir::Value rows, int64_t group) {
    const Sizes sizes = {codes[0], ir::NumElements(rows) / codes[0] / group, group};
    const std::optional<Tensor> splat = ir::SplatValue(rows);
    return PanelsOfRows(
        splat ? build.Splat(*splat, splat->dtype(), sizes) : build.Reshape(rows, sizes), width,
        build);
  };
  return build.MakeOfType<ir::BlockMatMulOp>(
      kF32, SizesOf(op), lhs, panels(weights.getCodes(), kBytesPerWord),
      panels(weights.getScales(), 1), panels(weights.getZeroPoints(), 1), bits,
      static_cast<uint64_t>(run));
}

}  // namespace sluice::cpu
