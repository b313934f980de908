#include "compiler/cuda/contractions.h"

#include "compiler/codegen/arithmetic.h"
#include "compiler/cuda/kernels/kernel_builder.h"
#include "compiler/cuda/kernels/tiling.h"
#include "compiler/cuda/library_calls.h"
#include "compiler/cuda/operands.h"
#include "compiler/passes/attention.h"
#include "compiler/passes/expansions.h"
#include "llvm/ADT/TypeSwitch.h"

namespace sluice::cuda {
namespace {

using ir::SizeAt;
using ir::TensorBuilder;

// A reduction is done with so many multiply-adds before a tiled kernel has warmed up.
constexpr double kSmallProduct = 1 << 22;
// Tiles would be mostly empty.
constexpr double kSmallMatrix = 1 << 12;
constexpr int64_t kShallow = 4;
constexpr int64_t kFewRows = 8;
// The tensor cores add their terms in order, which is exact enough for so many.
constexpr int64_t kMaxTiledDepth = 1 << 14;

// An image with fewer channels than this is given more, so that a pixel is read as one vector.
constexpr int64_t kFewestChannels = 4;

// Up to so many multiply-adds, the tiled kernel with its epilogue beats a library and a second
// kernel.
double MostForTiledKernel(DType dtype, bool has_tensor_cores) {
  if (IsHalf(dtype)) return 0x1p29;
  return has_tensor_cores ? 0x1p27 : 0x1p31;
}

bool HasTensorCores(DType dtype, Rounding rounding) {
  return IsHalf(dtype) || (dtype == kF32 && rounding != Rounding::kNone);
}

ProductSizes ProductOf(ir::MatMulOp op, Rounding rounding) {
  const DType dtype = ir::DTypeOf(op);
  const Size depth = SizeAt(op.getLhs(), 2);
  return {.batch = Estimate(SizeAt(op, 0)),
          .rows = Assumed(SizeAt(op, 1)),
          .columns = Assumed(SizeAt(op, 2)),
          .depth = Assumed(depth),
          .dtype = dtype == kF32 && rounding == Rounding::kBf16 ? kBF16 : dtype,
          .has_tensor_cores = HasTensorCores(dtype, rounding),
          .may_split = depth.is_constant() && Same(SizeAt(op, 0), 1)};
}

bool IsThin(ir::MatMulOp op, const ProductSizes& sizes) {
  const double work = sizes.multiplications();
  return sizes.rows == 1 || sizes.columns == 1 || sizes.depth <= kShallow ||
         work <= std::max(kSmallProduct, kSmallMatrix * static_cast<double>(sizes.batch)) ||
         (sizes.rows <= kFewRows && ir::IsOpen(op.getRhs()));
}

mlir::Value AsReduction(ir::MatMulOp op, Rounding rounding, TensorBuilder& build) {
  const Sizes dims = ir::SizesOf(op.getResult());
  const Size depth = SizeAt(op.getLhs(), 2);
  const DType wide = codegen::AccumulatorType(ir::DTypeOf(op));
  const auto widened = [&](mlir::Value x, const Sizes& sizes) {
    if (ir::DTypeOf(x) != wide) MarkRecomputed(x = build.Cast(x, wide));
    return build.Reshape(x, sizes);
  };
  // A warp reads a column of a weight best if that is stored as a row.
  const bool is_turned =
      Same(dims[0], 1) && !Same(dims[2], 1) && IsWeight(op.getRhs()) && depth >= kWarpSize;
  const auto arranged = [&](Size rows, Size columns) {
    return is_turned ? Sizes{dims[0], rows, columns, depth} : Sizes{dims[0], rows, depth, columns};
  };
  const mlir::Value rhs =
      is_turned ? Turned(Rounded(op.getRhs(), rounding, build), build) : op.getRhs();
  const mlir::Value products = build.Binary<ir::MulOp>(
      build.Broadcast(widened(op.getLhs(), arranged(dims[1], 1)), arranged(dims[1], dims[2])),
      widened(rhs, arranged(1, dims[2])));
  return build.Reshape(build.Reduce(products, Combine::kAdd, {is_turned ? 3 : 2}), dims);
}

bool ReadsWindows(mlir::Value operand) {
  mlir::Operation* op = operand.getDefiningOp();
  return op != nullptr && ir::IsView(op) &&
         (mlir::isa<ir::WindowsOp>(op) || ReadsWindows(op->getOperand(0)));
}

bool SuitsTiledKernel(ir::MatMulOp op, const ProductSizes& sizes) {
  if (!IsFloat(sizes.dtype)) return SizeOf(sizes.dtype) >= 4;
  const Size depth = SizeAt(op.getLhs(), 2);
  if (!depth.is_constant() || depth > kMaxTiledDepth) return false;
  // A library would need these written out first.
  if (ReadsWindows(op.getLhs()) || IsWidenedWeight(op.getRhs())) return true;
  // A library has a plan for each value of an open size.
  if (ir::HasOpenSizes(op) || sizes.dtype == kF64) return false;
  return IsWeight(op.getRhs()) &&
         sizes.multiplications() <= MostForTiledKernel(sizes.dtype, sizes.has_tensor_cores);
}

mlir::Value Expanded(mlir::Operation* op, TensorBuilder& build) {
  if (const mlir::Value wide = ir::IsDepthwise(op) ? ir::WidenHalves(op, build) : nullptr)
    return wide;
  return llvm::TypeSwitch<mlir::Operation*, mlir::Value>(op)
      .Case([&](ir::ConvolutionInputGradientOp gradient) -> mlir::Value {
        const mlir::Value wide = ir::WidenHalves(op, build);
        return wide ? wide : ir::ExpandInputGradient(gradient, build);
      })
      .Case([&](ir::ConvolutionFilterGradientOp gradient) {
        return ir::ExpandFilterGradient(gradient, build);
      })
      .Case([&](ir::ConvolutionOp forward) {
        return ir::IsDepthwise(op) ? ir::DepthwiseAsReduction(forward, build)
                                   : ir::ConvolutionAsMatMul(forward, build);
      });
}

bool SuitsTiledKernel(mlir::Operation* convolution, Rounding rounding) {
  auto op = mlir::dyn_cast<ir::ConvolutionOp>(convolution);
  if (!op) return false;
  const int64_t depth = ir::NumElements(op.getFilter()) / SizeAt(op, -1);
  const DType dtype = ir::DTypeOf(op);
  if (depth > kMaxTiledDepth) return false;
  // Without tensor cores, cuDNN moves the channels first and back again. It is slow with few, too.
  if (!HasTensorCores(dtype, rounding) || SizeAt(op.getInput(), -1) <= kFewestChannels) return true;
  return !ir::HasOpenSizes(op) && IsWeight(op.getFilter()) &&
         static_cast<double>(ir::NumElements(op)) * static_cast<double>(depth) <=
             MostForTiledKernel(rounding == Rounding::kBf16 ? kBF16 : dtype, true);
}

mlir::Value WithWholePixels(ir::ConvolutionOp op, TensorBuilder& build) {
  const int64_t rank = ir::RankOf(op);
  if (op.getGroups() != 1 || SizeAt(op.getInput(), -1) != kFewestChannels - 1) return nullptr;
  const auto padded = [&](mlir::Value x, int64_t axis) {
    Sizes high(rank);
    high[axis] = 1;
    return build.Pad(x, Dims(rank), high);
  };
  const mlir::Value input = padded(op.getInput(), rank - 1);
  input.getDefiningOp()->setAttr(ir::kLaidOutAttribute, mlir::UnitAttr::get(op.getContext()));
  return build.Like(op, {input, padded(op.getFilter(), rank - 2)}, op.getType());
}

// The result is in the type of the sums.
mlir::Value AsTiledMatMul(ir::MatMulOp op, Rounding rounding, TensorBuilder& build) {
  ProductSizes sizes = ProductOf(op, rounding);
  const bool is_scores = op->hasAttr(ir::kScoresAttribute);
  sizes.may_split &= !is_scores;
  const Tiling tiling = ChooseTiling(sizes);
  const auto split = [&](mlir::Value x) {
    if (tiling.splits == 1) return x;
    return build.Transpose(
        build.Reshape(x, {SizeAt(x, 1), tiling.splits, SizeAt(x, 2) / tiling.splits}), {1, 0, 2});
  };
  const mlir::Value lhs = split(Rounded(op.getLhs(), rounding, build));
  const mlir::Value rhs = split(Turned(Rounded(op.getRhs(), rounding, build), build));
  const mlir::Value sums = build.MakeOfType<ir::TiledMatMulOp>(
      codegen::AccumulatorType(sizes.dtype), {SizeAt(lhs, 0), SizeAt(op, 1), SizeAt(op, 2)}, lhs,
      rhs, tiling.ToList(), sizes.has_tensor_cores && sizes.dtype == kF32, is_scores);
  return tiling.splits == 1 ? sums : build.Reduce(sums, Combine::kAdd, {0});
}

}  // namespace

mlir::Value Rounded(mlir::Value operand, Rounding rounding, TensorBuilder& build) {
  const bool narrows = rounding == Rounding::kBf16 && ir::DTypeOf(operand) == kF32;
  return narrows ? Narrowed(operand, build) : operand;
}

mlir::Value LowerConvolution(mlir::Operation* op, Rounding rounding, TensorBuilder& build) {
  if (!mlir::isa<ir::ConvolutionOp, ir::ConvolutionInputGradientOp,
                 ir::ConvolutionFilterGradientOp>(op))
    return nullptr;
  // Without tensor cores, cuDNN's only fast engines for this are not direct; see
  // executor/cuda/dnn.cc.
  const bool has_no_engine = mlir::isa<ir::ConvolutionFilterGradientOp>(op) &&
                             !HasTensorCores(ir::DTypeOf(op->getResult(0)), rounding);
  if (has_no_engine || !SuitsCudnn(op)) return Expanded(op, build);
  if (SuitsTiledKernel(op, rounding)) {
    const mlir::Value padded = WithWholePixels(mlir::cast<ir::ConvolutionOp>(op), build);
    return padded ? padded : Expanded(op, build);
  }
  return build.Cast(AsLibraryConvolution(op, Rounded(op->getOperand(0), rounding, build),
                                         Rounded(op->getOperand(1), rounding, build), build),
                    ir::DTypeOf(op->getResult(0)));
}

mlir::Value LowerMatMul(ir::MatMulOp op, Rounding rounding, TensorBuilder& build) {
  const ProductSizes sizes = ProductOf(op, rounding);
  const auto choose = [&] {
    if (op->hasAttr(ir::kScoresAttribute)) return AsTiledMatMul(op, rounding, build);
    if (IsThin(op, sizes)) return AsReduction(op, rounding, build);
    if (SuitsTiledKernel(op, sizes)) return AsTiledMatMul(op, rounding, build);
    if (!SuitsCublas(op)) return AsReduction(op, rounding, build);
    return AsGemm(Rounded(op.getLhs(), rounding, build), Rounded(op.getRhs(), rounding, build),
                  build);
  };
  return build.Cast(choose(), ir::DTypeOf(op));
}

}  // namespace sluice::cuda
