#include "compiler/passes/unpacking.h"

#include "compiler/dialect/bridge.h"
#include "compiler/passes/lazy_tensor.h"
#include "core/weight.h"

namespace sluice::ir {
namespace {

// From an op's result to its operand. It refers to nothing of the IR, which it outlives.
using Inverse = std::function<LazyTensor(const LazyTensor&)>;

Inverse InverseOf(mlir::Operation* op) {
  if (!mlir::isa<ReshapeOp, TransposeOp, PadOp>(op)) return nullptr;
  Dims dims = DimsOf(op->getOperand(0));
  if (auto transpose = mlir::dyn_cast<TransposeOp>(op)) {
    Dims back(dims.size());
    for (const auto [to, from] : llvm::enumerate(transpose.getPermutation()))
      back[from] = static_cast<int64_t>(to);
    return [back](const LazyTensor& x) { return x.Transposed(back); };
  }
  if (auto pad = mlir::dyn_cast<PadOp>(op)) {
    const auto is_zero = [](int64_t low) { return low == 0; };
    if (!llvm::all_of(pad.getLow(), is_zero)) return nullptr;
    return [dims](const LazyTensor& x) { return LazyTensor(x.Evaluate()).Corner(dims); };
  }
  return [dims](const LazyTensor& x) {
    const std::optional<LazyTensor> lazy = x.Reshaped(dims);
    return lazy ? *lazy : LazyTensor(x.Evaluate().Reshaped(dims));
  };
}

}  // namespace

void ReplaceOriginal(mlir::Value value, const Tensor& packed) {
  std::vector<Inverse> steps;
  while (!value.getDefiningOp<WeightOp>()) {
    if (!steps.emplace_back(InverseOf(value.getDefiningOp()))) return;
    value = value.getDefiningOp()->getOperand(0);
    if (!value.hasOneUse()) return;
  }
  const Tensor original = ConstantValue(value).value();
  const auto* weight = original.source<Weight>();
  if (weight == nullptr) return;
  weight->ReplaceWith([packed, steps = std::move(steps), dtype = original.dtype()] {
    LazyTensor elements(packed);
    for (const Inverse& step : steps) elements = step(elements);
    return elements.Evaluate().Cast(dtype);
  });
}

}  // namespace sluice::ir
