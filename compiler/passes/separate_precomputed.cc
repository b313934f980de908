#include <set>

#include "compiler/dialect/bridge.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/recipe.h"
#include "llvm/ADT/StringExtras.h"
#include "mlir/IR/IRMapping.h"

namespace sluice::ir {
namespace {

// The values that are computed from unwritten variables and constants alone: from at least one such
// variable, or through a contraction, which is too much work to fold on the host.
llvm::DenseSet<mlir::Value> FindReadOnly(mlir::func::FuncOp function) {
  llvm::DenseSet<mlir::Value> read_only;
  for (const mlir::BlockArgument input : function.getArguments()) {
    if (function.getArgAttr(input.getArgNumber(), kReadOnlyAttribute)) read_only.insert(input);
  }
  const auto is_read_only = [&](mlir::Value value) { return read_only.contains(value); };
  const auto is_fixed = [&](mlir::Value value) {
    while (value.getDefiningOp() != nullptr && IsView(value.getDefiningOp()) &&
           !HasOpenSizes(value.getDefiningOp()))
      value = value.getDefiningOp()->getOperand(0);
    return is_read_only(value) ||
           mlir::isa_and_present<ConstantOp, WeightOp>(value.getDefiningOp());
  };
  for (mlir::Operation& op : function.front()) {
    if (op.getNumRegions() == 0 && mlir::isPure(&op) && !HasOpenSizes(&op) && !IsRecomputed(&op) &&
        llvm::all_of(op.getOperands(), is_fixed) &&
        (IsContraction(&op) || llvm::any_of(op.getOperands(), is_read_only))) {
      read_only.insert(op.result_begin(), op.result_end());
    }
  }
  return read_only;
}

// Those that the run uses, less the views that its kernels can take for themselves.
llvm::SetVector<mlir::Value> FindPrecomputed(mlir::func::FuncOp function,
                                             const llvm::DenseSet<mlir::Value>& read_only) {
  llvm::SetVector<mlir::Value> precomputed;
  function.walk([&](mlir::Operation* user) {
    if (user->getNumResults() == 1 && read_only.contains(user->getResult(0))) return;
    for (mlir::OpOperand& use : user->getOpOperands()) {
      mlir::Value value = use.get();
      if (!read_only.contains(value)) continue;
      const auto is_free = [&](mlir::Operation* op) {
        return op != nullptr && !IsLaidOut(op) &&
               (NeedsLayout(use) ? mlir::isa<ReshapeOp>(op) : IsView(op));
      };
      while (is_free(value.getDefiningOp())) value = value.getDefiningOp()->getOperand(0);
      if (value.getDefiningOp() != nullptr) precomputed.insert(value);
    }
  });
  return precomputed;
}

void DescribeResults(mlir::func::FuncOp precomputation) {
  struct Recipe {
    WeightCache::Key key;
    std::set<int32_t> sources;
  };
  llvm::DenseMap<mlir::Value, Recipe> recipes;
  const auto key_of = [&](mlir::Value operand) { return recipes.at(operand).key; };
  for (const mlir::BlockArgument argument : precomputation.getArguments())
    recipes[argument] = {RecipeKeyOf(argument, key_of),
                         {static_cast<int32_t>(argument.getArgNumber())}};
  for (mlir::Operation& op : precomputation.front().without_terminator()) {
    Recipe recipe = {RecipeKeyOf(op.getResult(0), key_of)};
    for (const mlir::Value operand : op.getOperands())
      recipe.sources.insert(recipes.at(operand).sources.begin(), recipes.at(operand).sources.end());
    recipes[op.getResult(0)] = std::move(recipe);
  }
  mlir::Builder builder(precomputation);
  std::set<WeightCache::Key> seen;
  for (mlir::OpOperand& result : precomputation.front().getTerminator()->getOpOperands()) {
    const auto& [key, sources] = recipes.at(result.get());
    const unsigned number = result.getOperandNumber();
    // Two results of one function must not be in one place.
    const std::string recipe =
        llvm::toHex(key) + (seen.insert(key).second ? "" : "." + std::to_string(number));
    precomputation.setResultAttr(number, kRecipeAttribute, builder.getStringAttr(recipe));
    precomputation.setResultAttr(number, kSourcesAttribute,
                                 builder.getDenseI32ArrayAttr(llvm::to_vector(sources)));
  }
}

}  // namespace

void SeparatePrecomputed(mlir::func::FuncOp function) {
  const llvm::SetVector<mlir::Value> precomputed =
      FindPrecomputed(function, FindReadOnly(function));
  if (precomputed.empty()) return;
  const mlir::ValueRange values = precomputed.getArrayRef();
  mlir::OpBuilder builder(function);
  builder.setInsertionPointAfter(function);
  auto precomputation = mlir::func::FuncOp::create(
      builder, function.getLoc(), kPrecomputationName,
      builder.getFunctionType(function.getArgumentTypes(), values.getTypes()));
  builder.setInsertionPointToEnd(precomputation.addEntryBlock());
  mlir::IRMapping copies;
  copies.map(function.getArguments(), precomputation.getArguments());
  for (mlir::Operation& op : function.front().without_terminator()) {
    const auto is_copied = [&](mlir::Value operand) { return copies.contains(operand); };
    if (op.getNumRegions() == 0 && mlir::isPure(&op) && llvm::all_of(op.getOperands(), is_copied))
      builder.clone(op, copies);
  }
  mlir::func::ReturnOp::create(
      builder, function.getLoc(),
      llvm::map_to_vector(values, [&](mlir::Value value) { return copies.lookup(value); }));

  for (mlir::Value value : precomputed) {
    std::ignore = function.insertArgument(function.getNumArguments(), value.getType(), nullptr,
                                          value.getLoc());
    value.replaceAllUsesWith(function.getArguments().back());
  }
  EraseDeadOps(function);
  EraseDeadOps(precomputation);
  DescribeResults(precomputation);
}

}  // namespace sluice::ir
