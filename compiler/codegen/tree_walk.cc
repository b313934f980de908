#include "compiler/codegen/tree_walk.h"

#include "compiler/codegen/arithmetic.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "ops/primitives/scalar.h"
#include "ops/primitives/tree_ensemble.h"

namespace sluice::codegen {
namespace {

namespace arith = mlir::arith;
using Values = KernelBuilder::Values;

// Walks of no more steps than this do not look whether they could stop early.
constexpr int64_t kShallow = 8;

// A node is an i64 that is known to be a row of the table.
class TreeWalker {
 public:
  TreeWalker(ElementEmitter& elements, ir::TreeEnsembleOp op, const Index& row)
      : elements_(elements), k_(elements.builder()), op_(op), row_(row) {}

  mlir::Value Root(const Index& group, const Index& tree) {
    return AsNode(elements_.Emit(op_.getRoots(), {group, tree}));
  }

  Values Descend(const Values& roots) {
    const auto depth = static_cast<int64_t>(op_.getDepth());
    if (depth <= kShallow)
      return k_.For(depth, roots, [&](const Index&, const Values& nodes) { return Step(nodes); });
    Values state = roots;
    state.push_back(k_.Constant(depth));
    state = k_.DoWhile(state, [&](const Values& now) {
      const Values nodes(now.begin(), now.end() - 1);
      Values next = Step(nodes);
      const mlir::Value moved = AnyDiffers(nodes, next);
      next.push_back(arith::SubIOp::create(k_, now.back(), k_.Constant(int64_t{1})));
      const mlir::Value has_steps = IsLess(k_, kI64, k_.Constant(int64_t{0}), next.back());
      return std::pair(And(k_, moved, has_steps), next);
    });
    state.pop_back();
    return state;
  }

  Index LeafRow(mlir::Value node) {
    const Size last = ir::SizeAt(op_.getLeaves(), 0) - 1;
    const mlir::Value row = Convert(k_, Field(Bound(node), primitive::kTreeFeature), word_, kU64);
    return k_.Bind(arith::MinUIOp::create(k_, row, k_.Evaluate(last)), 0, last);
  }

 private:
  Values Step(const Values& nodes) {
    const Size features = ir::SizeAt(op_.getInput(), 1);
    Values next;
    for (const mlir::Value each : nodes) {
      const Index node = Bound(each);
      const Index column =
          k_.Bind(Wrapped(Field(node, primitive::kTreeFeature), features), 0, features - 1);
      const mlir::Value is_greater = IsLess(k_, word_, Field(node, primitive::kTreeThreshold),
                                            elements_.Emit(op_.getInput(), {row_, column}));
      next.push_back(AsNode(Combined(k_, Combine::kAdd, word_, Field(node, primitive::kTreeChild),
                                     Convert(k_, is_greater, kBool, word_))));
    }
    return next;
  }

  mlir::Value AnyDiffers(const Values& before, const Values& after) {
    mlir::Value bits = k_.Constant(int64_t{0});
    for (const auto [a, b] : llvm::zip_equal(before, after))
      bits = arith::OrIOp::create(k_, bits, arith::XOrIOp::create(k_, a, b));
    return Convert(k_, bits, kI64, kBool);
  }

  mlir::Value Field(const Index& node, int64_t field) {
    return elements_.Emit(op_.getNodes(), {node, Index(field)});
  }

  // An index from a table, as an i64 below a power of two.
  mlir::Value Wrapped(mlir::Value index, Size count) {
    return arith::AndIOp::create(k_, Convert(k_, index, word_, kU64), k_.Evaluate(count - 1));
  }

  mlir::Value AsNode(mlir::Value index) { return Wrapped(index, nodes_); }
  Index Bound(mlir::Value node) { return k_.Bind(node, 0, nodes_ - 1); }

  ElementEmitter& elements_;
  KernelBuilder& k_;
  ir::TreeEnsembleOp op_;
  const Index& row_;
  DType word_ = ir::DTypeOf(op_.getNodes());
  Size nodes_ = ir::SizeAt(op_.getNodes(), 0);
};

}  // namespace

std::vector<Index> EmitTreeWalks(ElementEmitter& elements, ir::TreeEnsembleOp op, const Index& row,
                                 const Index& group, const Index& first_tree, int count) {
  TreeWalker walker(elements, op, row);
  Values roots;
  for (int i = 0; i < count; ++i) roots.push_back(walker.Root(group, first_tree + i));
  std::vector<Index> leaves;
  for (const mlir::Value node : walker.Descend(roots)) leaves.push_back(walker.LeafRow(node));
  return leaves;
}

mlir::Value TotalOfNoTrees(KernelBuilder& k, ir::TreeEnsembleOp op) {
  return k.Constant(scalar::IdentityOf(op.getCombiner(), ir::DTypeOf(op)));
}

}  // namespace sluice::codegen
