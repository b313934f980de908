// Ensembles of decision trees. Each thread walks every tree of its group for one element.

#include "compiler/codegen/arithmetic.h"
#include "compiler/codegen/tree_walk.h"
#include "compiler/cuda/kernels/kernels.h"

namespace sluice::cuda {
namespace {

void EmitTreeKernel(ElementEmitter& elements, ir::TreeEnsembleOp op) {
  KernelBuilder& k = elements.builder();
  k.ForThreads(ir::TotalSize(op), [&](const Index& thread) {
    const codegen::Position at = codegen::Delinearize(thread, ir::SizesOf(op));
    const auto add_tree = [&](const Index& tree, const Values& total) {
      const Index leaf = codegen::EmitTreeWalks(elements, op, at[0], at[1], tree, 1)[0];
      return Values{Combined(k, op.getCombiner(), ir::DTypeOf(op), total[0],
                             elements.Emit(op.getLeaves(), {leaf, at[2]}))};
    };
    elements.StoreResult(
        thread, k.For(ir::SizeAt(op.getRoots(), 1), {codegen::TotalOfNoTrees(k, op)}, add_tree)[0]);
  });
}

const bool kRegistered = RegisterKernel("trees", EmitTreeKernel);

}  // namespace

}  // namespace sluice::cuda
