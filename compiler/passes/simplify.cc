#include "compiler/dialect/bridge.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/patterns.h"
#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/CSE.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace sluice::ir {
namespace {

class RewritePattern : public mlir::RewritePattern {
 public:
  using mlir::RewritePattern::MatchAnyOpTypeTag;

  template <typename Root>
  RewritePattern(Root root, unsigned benefit, mlir::MLIRContext* context, Rewrite rewrite)
      : mlir::RewritePattern(root, benefit, context), rewrite_(std::move(rewrite)) {}

  mlir::LogicalResult matchAndRewrite(mlir::Operation* op,
                                      mlir::PatternRewriter& rewriter) const override {
    if (op->getNumResults() != 1) return mlir::failure();
    if (sizes_ != nullptr) sizes_->set_reader(NodeAt(op->getLoc()));
    TensorBuilder builder(rewriter, op->getLoc());
    const mlir::Value replacement = rewrite_(op, builder);
    if (sizes_ != nullptr) sizes_->set_reader(nullptr);
    if (replacement) rewriter.replaceOp(op, replacement);
    return mlir::success(replacement != nullptr);
  }

 private:
  Rewrite rewrite_;
  symbolic::SizeSpace* sizes_ = getContext()->getLoadedDialect<SluiceDialect>()->sizes;
};

}  // namespace

void AddRewrite(mlir::RewritePatternSet& patterns, llvm::StringRef op_name, unsigned benefit,
                Rewrite rewrite) {
  mlir::MLIRContext* context = patterns.getContext();
  if (op_name.empty()) {
    patterns.add<RewritePattern>(RewritePattern::MatchAnyOpTypeTag(), benefit, context,
                                 std::move(rewrite));
  } else {
    patterns.add<RewritePattern>(op_name, benefit, context, std::move(rewrite));
  }
}

void ApplyRewrites(mlir::Operation* function,
                   llvm::function_ref<void(mlir::RewritePatternSet&)> add) {
  mlir::RewritePatternSet patterns(function->getContext());
  add(patterns);
  mlir::IRRewriter rewriter(function->getContext());
  mlir::DominanceInfo dominance;
  // Top down, so that constants have folded by the time that their users are looked at.
  const auto config =
      mlir::GreedyRewriteConfig().setUseTopDownTraversal().setRegionSimplificationLevel(
          mlir::GreedySimplifyRegionLevel::Disabled);
  // Stopping short of a fixed point would cost speed only.
  std::ignore = mlir::applyPatternsGreedily(function, std::move(patterns), config);
  mlir::eliminateCommonSubExpressions(rewriter, dominance, function);
}

void Simplify(mlir::func::FuncOp function) {
  ApplyRewrites(function, [&](mlir::RewritePatternSet& patterns) {
    AddConstantPatterns(patterns);
    AddViewPatterns(patterns);
    AddTransposePatterns(patterns);
    AddArithmeticPatterns(patterns);
    AddContractionPatterns(patterns);
  });
}

}  // namespace sluice::ir
