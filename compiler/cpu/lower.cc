#include "compiler/cpu/lower.h"

#include <cmath>

#include "compiler/cpu/kernels/kernels.h"
#include "compiler/cpu/tiling.h"
#include "compiler/cpu/winograd.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/patterns.h"
#include "ops/primitives/scalar.h"

namespace sluice::cpu {
namespace {

using ir::DimsOf;
using ir::TensorBuilder;

// A reduction this long, of fewer than so many rows, is done in two stages.
constexpr int64_t kLongReduction = 1 << 15;
constexpr int64_t kManyRows = 16;
constexpr int64_t kMinPieces = 8;

// The hardware multiplies no f16, and sums would soon overflow it.
mlir::Value WidenHalves(mlir::Operation* op, TensorBuilder& build) {
  const mlir::Value result = op->getResult(0);
  if (!ir::IsContraction(op) || ir::DTypeOf(result) != kF16) return nullptr;
  const mlir::Value lhs = build.Cast(op->getOperand(0), kF32);
  const mlir::Value rhs = build.Cast(op->getOperand(1), kF32);
  return build.Cast(build.Like(op, {lhs, rhs}, ir::TypeOf(lhs).clone(DimsOf(result))), kF16);
}

// [n, position, tap, position, tap, ..., channels]
mlir::Value Patches(ir::ConvolutionOp op, TensorBuilder& build) {
  Dims low = {0};
  Dims high = {0};
  llvm::append_range(low, op.getLow());
  llvm::append_range(high, op.getHigh());
  low.push_back(0);
  high.push_back(0);
  mlir::Value patches = build.Pad(op.getInput(), low, high);
  for (int64_t i = 0; i < std::ssize(op.getStrides()); ++i) {
    patches = build.Windows(patches, (2 * i) + 1, DimsOf(op.getFilter())[i], op.getStrides()[i],
                            op.getDilations()[i]);
  }
  return patches;
}

// With one input channel to a group, there is nothing for a matmul to reuse.
mlir::Value DepthwiseAsReduction(ir::ConvolutionOp op, TensorBuilder& build) {
  const mlir::Value patches = Patches(op, build);
  Dims dims = DimsOf(patches);
  dims.push_back(1);
  const mlir::Value x = build.Reshape(patches, dims);
  dims.back() = DimsOf(op).back() / op.getGroupsAttr().getInt();
  Dims filter_dims = dims;
  filter_dims[0] = 1;
  Dims taps;
  for (int64_t i = 0; i < std::ssize(op.getStrides()); ++i) {
    filter_dims[(2 * i) + 1] = 1;
    taps.push_back((2 * i) + 2);
  }
  const mlir::Value products =
      build.Binary<ir::MulOp>(build.Broadcast(x, dims), build.Reshape(op.getFilter(), filter_dims));
  return build.Reshape(build.Reduce(products, "add", taps), DimsOf(op));
}

mlir::Value ConvolutionAsMatMul(ir::ConvolutionOp op, TensorBuilder& build) {
  const int64_t spatial = std::ssize(op.getStrides());
  const int64_t groups = op.getGroupsAttr().getInt();
  const int64_t pixels = ir::Product(DimsOf(op).drop_back());
  const int64_t taps = ir::Product(DimsOf(op.getFilter()).drop_back(2));
  const int64_t inputs = DimsOf(op.getFilter())[spatial];
  const int64_t outputs = DimsOf(op).back() / groups;

  Dims pixels_then_taps = {0};
  for (int64_t axis = 1; axis <= 2 * spatial; axis += 2) pixels_then_taps.push_back(axis);
  for (int64_t axis = 2; axis <= 2 * spatial; axis += 2) pixels_then_taps.push_back(axis);
  pixels_then_taps.push_back((2 * spatial) + 1);
  mlir::Value lhs = build.Transpose(Patches(op, build), pixels_then_taps);
  lhs = build.Transpose(build.Reshape(lhs, {pixels, taps, groups, inputs}), {2, 0, 1, 3});
  lhs = build.Reshape(lhs, {groups, pixels, taps * inputs});
  const mlir::Value rhs =
      build.Transpose(build.Reshape(op.getFilter(), {taps * inputs, groups, outputs}), {1, 0, 2});
  const mlir::Value product = build.Make<ir::MatMulOp>({groups, pixels, outputs}, lhs, rhs);
  return build.Reshape(build.Transpose(product, {1, 0, 2}), DimsOf(op));
}

// The depthwise kernel is for images, and a sequence is an image of one row.
mlir::Value AddRowAxis(ir::ConvolutionOp op, TensorBuilder& build) {
  const auto with = [](llvm::ArrayRef<int64_t> list, int64_t position, int64_t entry) {
    Dims longer = list;
    longer.insert(longer.begin() + position, entry);
    return longer;
  };
  const mlir::Value image = build.Make<ir::ConvolutionOp>(
      with(DimsOf(op), 1, 1), build.Reshape(op.getInput(), with(DimsOf(op.getInput()), 1, 1)),
      build.Reshape(op.getFilter(), with(DimsOf(op.getFilter()), 0, 1)),
      with(op.getStrides(), 0, 1), with(op.getDilations(), 0, 1), with(op.getLow(), 0, 0),
      with(op.getHigh(), 0, 0), op.getGroups());
  return build.Reshape(image, DimsOf(op));
}

mlir::Value LowerConvolution(ir::ConvolutionOp op, TensorBuilder& build) {
  const bool is_depthwise = op.getGroups() > 1 && DimsOf(op.getFilter()).drop_back().back() == 1;
  if (!is_depthwise) return ConvolutionAsMatMul(op, build);
  if (op.getStrides().size() == 1) return AddRowAxis(op, build);
  return SuitsDepthwiseKernel(op) ? nullptr : DepthwiseAsReduction(op, build);
}

mlir::Value PackMatMul(ir::MatMulOp op, TensorBuilder& build, const Target& target) {
  const int64_t batch = DimsOf(op.getRhs())[0];
  const int64_t depth = DimsOf(op.getRhs())[1];
  const int64_t columns = DimsOf(op.getRhs())[2];
  if (columns == 1) {  // Its vectors had better run along the depth.
    const mlir::Value column = build.Reshape(op.getRhs(), {batch, 1, depth});
    return build.Reduce(build.Binary<ir::MulOp>(op.getLhs(), column), "add", {2});
  }
  return build.Make<ir::PackedMatMulOp>(DimsOf(op), op.getLhs(),
                                        Panels(op.getRhs(), build, target));
}

// Pieces of a long reduction can go to different threads, and a sum of sums loses less to rounding.
mlir::Value SplitReduction(ir::ReduceOp op, TensorBuilder& build) {
  const llvm::ArrayRef<int64_t> dims = DimsOf(op.getInput());
  const llvm::ArrayRef<int64_t> axes = op.getAxes();
  if (axes.empty()) return nullptr;
  size_t adjacent = 1;
  while (adjacent < axes.size() && axes[adjacent] == axes[adjacent - 1] + 1) ++adjacent;
  const int64_t outer = ir::Product(dims.take_front(axes[0]));
  const int64_t extent = ir::Product(dims.slice(axes[0], adjacent));
  const llvm::ArrayRef<int64_t> inner = dims.drop_front(axes[0] + adjacent);
  if (extent < kLongReduction || (outer >= kManyRows && ir::Product(inner) == 1)) return nullptr;

  const auto ideal = static_cast<int64_t>(std::sqrt(extent)) / 4;
  int64_t pieces = ideal;
  while (extent % pieces != 0) --pieces;
  if (pieces < kMinPieces) pieces = ideal;
  const int64_t length = llvm::divideCeilSigned(extent, pieces);
  Dims split = {outer, pieces, length};
  llvm::append_range(split, inner);
  Dims first_axes = {2};
  for (const int64_t axis : axes.drop_front(adjacent))
    first_axes.push_back(axis - axes[adjacent - 1] + 2);

  const DType dtype = ir::DTypeOf(op);
  mlir::Value x = build.Reshape(build.Cast(op.getInput(), dtype == kF16 ? kF32 : dtype),
                                {outer, extent, ir::Product(inner)});
  x = build.Pad(x, {0, 0, 0}, {0, (pieces * length) - extent, 0},
                scalar::IdentityOf(op.getCombiner().str(), dtype));
  x = build.Reduce(build.Reduce(build.Reshape(x, split), op.getCombiner(), first_axes),
                   op.getCombiner(), {1});
  return build.Reshape(build.Cast(x, dtype), DimsOf(op));
}

}  // namespace

mlir::Value Panels(mlir::Value matrices, TensorBuilder& build, const Target& target) {
  const int64_t batch = DimsOf(matrices)[0];
  const int64_t depth = DimsOf(matrices)[1];
  const int64_t columns = DimsOf(matrices)[2];
  const int64_t width = PanelWidth(target, ir::DTypeOf(matrices), depth, columns);
  const int64_t panels = llvm::divideCeilSigned(columns, width);
  const mlir::Value padded = build.Pad(matrices, {0, 0, 0}, {0, 0, (panels * width) - columns});
  return build.Transpose(build.Reshape(padded, {batch, depth, panels, width}), {0, 2, 1, 3});
}

void LowerForCpu(mlir::func::FuncOp function, const Target& target) {
  mlir::RewritePatternSet patterns(function.getContext());
  ir::AddRewrite(patterns, WidenHalves, /*benefit=*/2);
  ir::AddRewrite<ir::ConvolutionOp>(
      patterns,
      [&](ir::ConvolutionOp op, TensorBuilder& build) { return AsWinograd(op, build, target); },
      /*benefit=*/2);
  ir::AddRewrite(patterns, LowerConvolution);
  ir::AddRewrite(patterns, SplitReduction);
  ir::AddRewrite<ir::MatMulOp>(patterns, [&](ir::MatMulOp op, TensorBuilder& build) {
    return PackMatMul(op, build, target);
  });
  ir::ApplyRewrites(function, std::move(patterns));
  ir::Simplify(function);
}

}  // namespace sluice::cpu
