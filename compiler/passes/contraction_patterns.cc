#include <algorithm>
#include <cmath>

#include "compiler/dialect/bridge.h"
#include "compiler/passes/patterns.h"
#include "core/elements.h"

namespace sluice::ir {
namespace {

constexpr int kMaxWeightOps = 8;
// Factors beyond this could overflow, or lose, a weight that the unscaled product would not.
constexpr double kMaxFactor = 1e12;

// A constant that varies along the last axis only, with one value for each output channel or one
// for all. It is empty if `tensor` is anything else.
std::vector<double> PerChannel(mlir::Value tensor) {
  if (const std::optional<Tensor> splat = SplatValue(tensor)) return Elements<double>(*splat);
  const int64_t channels = DimsOf(tensor).empty() ? 1 : DimsOf(tensor).back();
  if (auto broadcast = tensor.getDefiningOp<BroadcastOp>()) tensor = broadcast.getInput();
  if (DimsOf(tensor).empty() || DimsOf(tensor).back() != channels ||
      NumElements(tensor) != channels)
    return {};
  const std::optional<Tensor> constant = ConstantValue(tensor);
  return constant ? Elements<double>(*constant) : std::vector<double>();
}

bool IsModerate(double number) { return std::abs(number) < kMaxFactor; }

bool IsConstantExpression(mlir::Value tensor) {
  for (int i = 0; i < kMaxWeightOps; ++i) {
    mlir::Operation* op = tensor.getDefiningOp();
    if (op == nullptr) return false;
    if (mlir::isa<ConstantOp, WeightOp>(op)) return true;
    if (!IsView(op) && !mlir::isa<CastOp>(op)) return false;
    tensor = op->getOperand(0);
  }
  return false;
}

// A contraction with constant weights, perhaps reshaped, perhaps with a bias, which nothing else
// uses.
struct Layer {
  mlir::Operation* contraction = nullptr;
  std::vector<double> bias;

  static Layer Match(mlir::Value tensor) {
    Layer layer;
    if (DTypeOf(tensor) != kF32 && DTypeOf(tensor) != kF64) return {};
    if (auto add = tensor.getDefiningOp<AddOp>(); add && add->hasOneUse()) {
      layer.bias = PerChannel(add.getRhs());
      if (layer.bias.empty() || !std::ranges::all_of(layer.bias, IsModerate)) return {};
      tensor = add.getLhs();
    }
    if (auto reshape = tensor.getDefiningOp<ReshapeOp>(); reshape && reshape->hasOneUse()) {
      if (DimsOf(tensor).take_back() != DimsOf(reshape.getInput()).take_back()) return {};
      tensor = reshape.getInput();
    }
    layer.contraction = tensor.getDefiningOp();
    const bool matches =
        mlir::isa_and_present<MatMulOp, ConvolutionOp>(layer.contraction) && tensor.hasOneUse();
    return matches ? layer : Layer();
  }
};

mlir::Value ChannelConstant(TensorBuilder& build, const std::vector<double>& values, DType dtype) {
  const Tensor vector = Tensor::Vector(values).Cast(dtype);
  return build.Constant(values.size() == 1 ? vector.Reshaped({}) : vector);
}

// (x * w + b) * s becomes x * (w * s) + b * s.
mlir::Value ScaleWeights(MulOp op, TensorBuilder& build) {
  for (const auto& [scaled, factor] :
       {std::pair(op.getLhs(), op.getRhs()), std::pair(op.getRhs(), op.getLhs())}) {
    const Layer layer = Layer::Match(scaled);
    if (layer.contraction == nullptr || !IsConstantExpression(layer.contraction->getOperand(1)))
      continue;
    const std::vector<double> factors = PerChannel(factor);
    const auto is_safe = [](double f) { return IsModerate(f) && IsModerate(1 / f); };
    if (factors.empty() || !std::ranges::all_of(factors, is_safe)) continue;

    const mlir::Value scale = ChannelConstant(build, factors, DTypeOf(op));
    mlir::Operation* old = layer.contraction;
    const mlir::Value weights = build.Binary<MulOp>(old->getOperand(1), scale);
    const mlir::Value product = build.Reshape(
        build.Like(old, {old->getOperand(0), weights}, old->getResult(0).getType()), DimsOf(op));
    if (layer.bias.empty()) return product;
    const mlir::Value bias = ChannelConstant(build, layer.bias, DTypeOf(op));
    return build.Binary<AddOp>(product,
                               build.Binary<MulOp>(build.Broadcast(bias, DimsOf(op)), scale));
  }
  return nullptr;
}

// (x * w + b) + c becomes x * w + (b + c).
mlir::Value MergeBiases(AddOp op, TensorBuilder& build) {
  const std::vector<double> shift = PerChannel(op.getRhs());
  if (shift.empty() || !std::ranges::all_of(shift, IsModerate) ||
      Layer::Match(op.getLhs()).bias.empty())
    return nullptr;
  auto biased = op.getLhs().getDefiningOp<AddOp>();
  return build.Binary<AddOp>(biased.getLhs(), build.Binary<AddOp>(biased.getRhs(), op.getRhs()));
}

mlir::Value AbsorbPadding(ConvolutionOp op, TensorBuilder& build) {
  auto pad = op.getInput().getDefiningOp<PadOp>();
  if (!pad || PerChannel(pad.getFill()) != std::vector{0.0}) return nullptr;
  const llvm::ArrayRef<int64_t> inner = DimsOf(pad.getInput());
  if (inner.front() != DimsOf(pad).front() || inner.back() != DimsOf(pad).back()) return nullptr;
  Dims low = op.getLow();
  Dims high = op.getHigh();
  for (size_t i = 0; i < low.size(); ++i) {
    low[i] += pad.getLow()[i + 1];
    high[i] += pad.getHigh()[i + 1];
  }
  return build.Make<ConvolutionOp>(DimsOf(op), pad.getInput(), op.getFilter(), op.getStrides(),
                                   op.getDilations(), low, high, op.getGroups());
}

}  // namespace

void AddContractionPatterns(mlir::RewritePatternSet& patterns) {
  AddRewrite(patterns, ScaleWeights);
  AddRewrite(patterns, MergeBiases);
  AddRewrite(patterns, AbsorbPadding);
}

}  // namespace sluice::ir
