#include "compiler/cpu/kernels/kernels.h"

#include "compiler/codegen/memory.h"
#include "llvm/ADT/TypeSwitch.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace sluice::cpu {

Kernel EmitKernel(ir::FusionOp fusion, const Target& target, int threads) {
  Kernel kernel = {.module = mlir::ModuleOp::create(mlir::UnknownLoc::get(fusion.getContext()))};
  KernelBuilder builder(*kernel.module, target, fusion.getNumOperands() + fusion.getNumResults());
  ElementEmitter elements(builder, fusion);
  mlir::Operation* hero = ir::HeroOf(fusion);
  kernel.work =
      llvm::TypeSwitch<mlir::Operation*, KernelWork>(hero != nullptr ? hero : fusion.getOperation())
          .Case([&](ir::PackedMatMulOp op) { return EmitMatMulKernel(elements, op, threads); })
          .Case([&](ir::ConvolutionOp op) { return EmitDepthwiseKernel(elements, op); })
          .Case([&](ir::WinogradInputOp op) { return EmitWinogradInputKernel(elements, op); })
          .Case([&](ir::WinogradGradientOp op) { return EmitWinogradGradientKernel(elements, op); })
          .Case([&](ir::WinogradOutputOp op) { return EmitWinogradOutputKernel(elements, op); })
          .Case([&](ir::ConcatOp op) { return EmitConcatKernel(elements, op); })
          .Case([&](ir::ScatterOp op) { return EmitScatterKernel(elements, op); })
          .Case([&](ir::LinkUpdatesOp op) { return EmitLinkUpdatesKernel(elements, op); })
          .Case([&](ir::LinkedScatterOp op) { return EmitLinkedScatterKernel(elements, op); })
          .Case([&](ir::CumulativeOp op) { return EmitCumulativeKernel(elements, op); })
          .Case([&](ir::ArgSortOp op) { return EmitArgSortKernel(elements, op); })
          .Default([&](mlir::Operation*) {
            const std::optional<KernelWork> work = EmitTransposingKernel(elements);
            return work ? *work : EmitMapKernel(elements);
          });
  kernel.work.parameters = builder.parameters();
  return kernel;
}

void ForVectors(KernelBuilder& k, int64_t extent, int width, KernelBuilder::Body body) {
  const int64_t whole = extent / width;
  k.For(whole, [&](const Index& vector) { body((vector * width) + k.indices().Lane(width)); });
  if (const auto rest = static_cast<int>(extent % width); rest > 0)
    body((whole * width) + k.indices().Lane(rest));
}

mlir::Value SomeLanes(KernelBuilder& k, mlir::Value vector, int first, int count) {
  if (count == KernelBuilder::LanesOf(vector)) return vector;
  if (count == 1) return mlir::vector::ExtractOp::create(k, vector, first);
  return mlir::vector::ShuffleOp::create(k, vector, vector,
                                         llvm::to_vector(llvm::seq<int64_t>(first, first + count)));
}

void FinishTile(ElementEmitter& elements, const KernelBuilder::Values& sums, int64_t rows,
                int64_t columns, const Index& offset, int64_t row_stride, const Index& first_row) {
  KernelBuilder& k = elements.builder();
  const int64_t vectors = std::ssize(sums) / rows;
  const int width = KernelBuilder::LanesOf(sums[0]);
  const auto finish_row = [&](const Index& row, llvm::function_ref<mlir::Value(int64_t)> sum) {
    for (int64_t v = 0; v < vectors; ++v) {
      const int lanes = static_cast<int>(std::min<int64_t>(width, columns - (v * width)));
      elements.EmitEpilogue(offset + (row * row_stride) + (v * width) + k.indices().Lane(lanes),
                            SomeLanes(k, sum(v), 0, lanes));
    }
  };
  const auto from_registers = [&] {
    for (int64_t row = 0; row < rows; ++row)
      finish_row(row, [&](int64_t v) { return sums[(row * vectors) + v]; });
  };
  // So that there is one row's worth of code, and registers for it.
  const auto through_stack = [&] {
    const DType dtype = ir::DTypeOf(ir::HeroOf(elements.fusion())->getResult(0));
    const mlir::Value tile = k.Scratch(dtype, std::ssize(sums) * width);
    const Index lane = k.indices().Lane(width);
    for (int64_t i = 0; i < std::ssize(sums); ++i)
      Store(k, tile, dtype, (i * width) + lane, sums[i]);
    k.For(first_row, rows, rows, [&](const Index& row) {
      finish_row(row, [&](int64_t v) {
        return Load(k, tile, dtype, (((row * vectors) + v) * width) + lane);
      });
    });
  };
  if (rows > 1 && elements.HasLongEpilogue()) return through_stack();
  first_row == 0 ? from_registers() : k.If(k.Less(first_row, 1), from_registers, through_stack);
}

}  // namespace sluice::cpu
