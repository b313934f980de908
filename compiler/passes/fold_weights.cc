#include "compiler/dialect/bridge.h"
#include "compiler/passes/narrow_weights.h"
#include "compiler/passes/packed_product.h"
#include "compiler/passes/parallel.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/recipe.h"
#include "compiler/passes/unpacking.h"
#include "core/weight.h"

namespace sluice::ir {
namespace {

// The reference evaluator is slow, so a result may outgrow the constants behind it only so far, and
// contractions are left to kernels, but for those as shallow as a filter's transform.
constexpr int64_t kMaxGrowth = 32;
constexpr int64_t kMaxTerms = 32;
constexpr int64_t kAlwaysSmallEnough = 1 << 16;
// A longer computation is cut, by giving up on it, so that shared prefixes cannot cost quadratic
// time.
constexpr int kMaxDepth = 64;

// What is known of a value that is computed from constants alone.
struct Recipe {
  WeightCache::Key key;
  int64_t source_elements = 0;
  int depth = 0;
};
using Recipes = llvm::DenseMap<mlir::Value, Recipe>;

bool IsLeaf(mlir::Operation* op) { return mlir::isa<ConstantOp, WeightOp>(op); }

bool IsFoldable(mlir::Operation* op) {
  if (HasOpenSizes(op) || IsRecomputed(op)) return false;
  if (auto matmul = mlir::dyn_cast<PackedMatMulOp>(op))
    return DTypeOf(matmul.getLhs()) == kF32 && DimsOf(matmul.getLhs()).back() <= kMaxTerms;
  return op->getNumResults() == 1 && !IsContraction(op) &&
         (IsLeaf(op) || op->hasTrait<Primitive>());
}

// In order, through branches and loops.
std::vector<mlir::Operation*> OpsOf(mlir::func::FuncOp function) {
  std::vector<mlir::Operation*> ops;
  function.getBody().walk<mlir::WalkOrder::PreOrder>(
      [&](mlir::Operation* op) { ops.push_back(op); });
  return ops;
}

Recipes FindRecipes(const std::vector<mlir::Operation*>& ops) {
  Recipes recipes;
  for (mlir::Operation& op : llvm::make_pointee_range(ops)) {
    if (!IsFoldable(&op)) continue;
    const mlir::Value result = op.getResult(0);
    Recipe recipe;
    if (IsLeaf(&op)) {
      if (mlir::isa<WeightOp>(op) && !ConstantValue(result)) continue;
      recipe.source_elements = SplatValue(result) ? 1 : NumElements(result);
    }
    const auto is_constant = [&](mlir::Value operand) { return recipes.contains(operand); };
    if (!llvm::all_of(op.getOperands(), is_constant)) continue;
    for (const mlir::Value operand : op.getOperands()) {
      recipe.source_elements = std::max(recipe.source_elements, recipes[operand].source_elements);
      recipe.depth = std::max(recipe.depth, recipes[operand].depth + 1);
    }
    // A broadcast or a splat is as large as its user, which is what has to be worth it.
    const int64_t limit =
        std::max(kMaxGrowth * recipe.source_elements * op.getNumOperands(), kAlwaysSmallEnough);
    const bool is_free = IsLeaf(&op) || mlir::isa<BroadcastOp>(op);
    const auto fits = [&](mlir::Value tensor) { return NumElements(tensor) <= limit; };
    if (!is_free && (!fits(result) || !llvm::all_of(op.getOperands(), fits))) continue;
    if (recipe.depth > kMaxDepth) continue;
    recipe.key = RecipeKeyOf(result, [&](mlir::Value operand) { return recipes.at(operand).key; });
    recipes[result] = recipe;
  }
  return recipes;
}

// The values to fold: those that ordinary ops use, seen through whatever only enlarges them.
llvm::SetVector<mlir::Value> FindWeights(const std::vector<mlir::Operation*>& ops,
                                         const Recipes& recipes) {
  llvm::SetVector<mlir::Value> weights;
  for (mlir::Operation& user : llvm::make_pointee_range(ops)) {
    if (user.getNumResults() == 1 && recipes.contains(user.getResult(0))) continue;
    for (mlir::Value operand : user.getOperands()) {
      if (!recipes.contains(operand)) continue;
      mlir::Value source = operand;
      while (IsView(source.getDefiningOp())) {
        const mlir::Value input = source.getDefiningOp()->getOperand(0);
        if (NumElements(input) < NumElements(source)) operand = input;
        source = input;
      }
      if (!IsLeaf(operand.getDefiningOp()) && !source.getDefiningOp<IotaOp>())
        weights.insert(operand);
    }
  }
  return weights;
}

class Evaluator {
 public:
  LazyTensor Evaluate(mlir::Value value) {
    if (const auto known = shared_.find(value); known != shared_.end()) return known->second;
    mlir::Operation* op = value.getDefiningOp();
    if (mlir::isa<WeightOp>(op))
      return LazyTensor(Weight::Peek(weights_.emplace_back(ConstantValue(value).value())));
    if (const std::optional<Tensor> splat = SplatValue(value))
      return LazyTensor(*splat).Broadcast(DimsOf(value));
    if (mlir::isa<ConstantOp>(op)) return LazyTensor(ConstantValue(value).value());
    std::vector<LazyTensor> inputs;
    for (mlir::Value operand : op->getOperands()) inputs.push_back(Evaluate(operand));
    LazyTensor result = Apply(op, inputs);
    if (!value.hasOneUse()) shared_.try_emplace(value, result);
    return result;
  }

  const std::vector<Tensor>& weights_read() const { return weights_; }

 private:
  static LazyTensor Apply(mlir::Operation* op, const std::vector<LazyTensor>& inputs) {
    const Dims dims = DimsOf(op->getResult(0));
    if (auto transpose = mlir::dyn_cast<TransposeOp>(op))
      return inputs[0].Transposed(transpose.getPermutation());
    if (mlir::isa<BroadcastOp>(op)) return inputs[0].Broadcast(dims);
    if (mlir::isa<PackedMatMulOp>(op))
      return LazyTensor(MultiplyPacked(inputs[0].Evaluate(), inputs[1], dims));
    std::optional<LazyTensor> lazy;
    if (mlir::isa<ReshapeOp>(op)) lazy = inputs[0].Reshaped(dims);
    if (mlir::isa<MulOp>(op)) lazy = inputs[0].Times(inputs[1]);
    if (lazy) return *lazy;
    return LazyTensor(PrimitiveCall(op).Evaluate(
        llvm::map_to_vector(inputs, std::mem_fn(&LazyTensor::Evaluate))));
  }

  llvm::DenseMap<mlir::Value, LazyTensor> shared_;
  std::vector<Tensor> weights_;
};

Tensor FoldWeight(mlir::Value value, WeightCache::Key key, WeightCache& cache,
                  std::span<const DType> narrow_types) {
  if (!MayBeNarrow(value)) narrow_types = {};
  key[0] += narrow_types.size();  // Each choice of types has its own entry.
  if (std::optional<Tensor> known = cache.Find(key)) return *known;
  Evaluator evaluator;
  const LazyTensor lazy = evaluator.Evaluate(value);
  std::optional<Tensor> narrow = Narrowed(lazy, narrow_types);
  Tensor weight = narrow ? *std::move(narrow) : lazy.Evaluate();
  if (weight.size() <= kMaxInlineElements) return weight;
  weight = cache.Add(key, std::move(weight), evaluator.weights_read());
  ReplaceOriginal(value, weight);
  return weight;
}

}  // namespace

void FoldWeights(mlir::func::FuncOp function, WeightCache& cache,
                 std::span<const DType> narrow_types) {
  const std::vector<mlir::Operation*> ops = OpsOf(function);
  const Recipes recipes = FindRecipes(ops);
  const llvm::SetVector<mlir::Value> values = FindWeights(ops, recipes);

  std::vector<Tensor> tensors(values.size());
  InParallel(function.getContext(), values.size(), [&](size_t i) {
    tensors[i] = FoldWeight(values[i], recipes.at(values[i]).key, cache, narrow_types);
  });

  mlir::OpBuilder builder(function.getContext());
  for (size_t i = 0; i < values.size(); ++i) {
    mlir::Value value = values[i];
    builder.setInsertionPointAfterValue(value);
    value.replaceAllUsesWith(MakeConstant(builder, value.getLoc(), tensors[i]));
  }
  EraseDeadOps(function);
}

}  // namespace sluice::ir
