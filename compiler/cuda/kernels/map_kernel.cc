// Kernels whose threads each compute one element, or one vector, of the result. Neighbouring
// threads take neighbouring elements, so that a warp's accesses coalesce.

#include "compiler/cuda/kernels/kernels.h"

namespace sluice::cuda {
namespace {

// Tensors of one shape, cut into the threads' shares.
class Map {
 public:
  Map(ElementEmitter& elements, mlir::ValueRange tensors) : elements_(elements), tensors_(tensors) {
    const codegen::LoopPlan plan = codegen::PlanLoops(elements.builder().indices(), tensors);
    if (plan.is_contiguous)
      width_ = CommonFactor(VectorWidth(elements.fusion()), plan.extents.back());
    // A small kernel waits on latency, which more threads hide better than wider accesses.
    while (width_ > 1 && Assumed(threads()) < kThreadsToFillDevice / 2) width_ /= 2;
  }

  Size threads() const { return Product(dims()) / width_; }

  // `destination` gives the offset in the result of each position in the tensors.
  void Emit(const Index& thread, llvm::function_ref<Index(const Position&)> destination) {
    const Index offset =
        (thread * width_) + elements_.builder().indices().Lane(static_cast<int>(width_));
    const Position position = codegen::Delinearize(offset, dims());
    elements_.EmitResults(tensors_, position, destination(position));
  }

 private:
  Sizes dims() const { return ir::SizesOf(tensors_[0]); }

  ElementEmitter& elements_;
  llvm::SmallVector<mlir::Value> tensors_;
  int64_t width_ = 1;
};

}  // namespace

void EmitMapKernel(ElementEmitter& elements, mlir::ValueRange tensors) {
  Map map(elements, tensors);
  elements.builder().ForThreads(map.threads(), [&](const Index& thread) {
    map.Emit(thread,
             [&](const Position& at) { return codegen::Linearize(at, ir::SizesOf(tensors[0])); });
  });
}

namespace {

// Each part has blocks of its own.
void EmitConcatKernel(ElementEmitter& elements, ir::ConcatOp op) {
  KernelBuilder& k = elements.builder();
  const int64_t threads = BlockSizeFor(Assumed(ir::TotalSize(op)));
  std::vector<Map> parts;
  Size blocks = 0;
  for (const mlir::Value part : op.getParts())
    blocks += CeilDiv(parts.emplace_back(elements, part).threads(), threads);

  const auto axis = static_cast<int64_t>(op.getAxis());
  k.ForBlocks(blocks, threads, [&](const Index& block) {
    Size first_block = 0;
    Size start = 0;
    for (size_t i = 0; i < parts.size(); ++i) {
      k.IfWithin(((block - first_block) * threads) + k.thread(), parts[i].threads(),
                 [&](const Index& thread) {
                   parts[i].Emit(thread, [&](Position position) {
                     position[axis] = position[axis] + start;
                     return codegen::Linearize(position, ir::SizesOf(op));
                   });
                 });
      first_block += CeilDiv(parts[i].threads(), threads);
      start += ir::SizeAt(op.getParts()[i], axis);
    }
  });
}

const bool kRegistered = RegisterKernel("concat", EmitConcatKernel);

}  // namespace

}  // namespace sluice::cuda
