#include "compiler/cpu/kernels/kernels.h"

#include "compiler/codegen/memory.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace sluice::cpu {
namespace {

auto& Generators() {
  static auto* const generators =
      new llvm::StringMap<std::function<KernelWork(ElementEmitter&, mlir::Operation*)>>;
  return *generators;
}

bool IsReadElementwise(mlir::Value tensor) {
  return llvm::any_of(tensor.getUsers(), [](mlir::Operation* user) {
    return mlir::isa<ir::ReshapeOp>(user) ? IsReadElementwise(user->getResult(0))
                                          : ir::IsElementwise(user);
  });
}

}  // namespace

bool RegisterKernel(llvm::StringRef op,
                    std::function<KernelWork(ElementEmitter&, mlir::Operation*)> emit) {
  return Generators().try_emplace(op, std::move(emit)).second;
}

Kernel EmitKernel(ir::FusionOp fusion, const Target& target, int threads) {
  Kernel kernel = {.module = mlir::ModuleOp::create(mlir::UnknownLoc::get(fusion.getContext()))};
  KernelBuilder builder(*kernel.module, target, fusion.getNumOperands() + fusion.getNumResults());
  ElementEmitter elements(builder, fusion, threads);
  if (mlir::Operation* hero = ir::HeroOf(fusion)) {
    const auto emit = Generators().lookup(hero->getName().getStringRef());
    if (!emit) ir::FailOnOp(hero, "kernel on the CPU");
    kernel.work = emit(elements, hero);
  } else {
    const std::optional<KernelWork> work = EmitTransposingKernel(elements);
    kernel.work = work ? *work : EmitMapKernel(elements);
  }
  kernel.work.parameters = builder.parameters();
  return kernel;
}

void ForVectors(KernelBuilder& k, Size extent, int width, KernelBuilder::Body body) {
  const Size whole = extent / width;
  k.For(whole, [&](const Index& vector) { body((vector * width) + k.indices().Lane(width)); });
  const Size rest = extent % width;
  if (!rest.is_constant()) {
    k.If(k.Less(0, rest), [&] { body(OpenTail(k, extent, width)); });
  } else if (rest > 0) {
    body((whole * width) + k.indices().Lane(static_cast<int>(rest)));
  }
}

Index OpenTail(KernelBuilder& k, Size extent, int width) {
  // Bound here, so that no load for it is hoisted out of the branch.
  const Index whole = k.Bind(k.Evaluate(extent / width), 0, extent / width);
  return (whole * width) + k.indices().PartialLane(width, extent % width);
}

mlir::Value SomeLanes(KernelBuilder& k, mlir::Value vector, int first, int count) {
  if (count == KernelBuilder::LanesOf(vector)) return vector;
  if (count == 1) return mlir::vector::ExtractOp::create(k, vector, first);
  return mlir::vector::ShuffleOp::create(k, vector, vector,
                                         llvm::to_vector(llvm::seq<int64_t>(first, first + count)));
}

void FinishTile(ElementEmitter& elements, const SumTile& tile) {
  KernelBuilder& k = elements.builder();
  const int64_t vectors = std::ssize(tile.sums) / tile.rows;
  const int width = KernelBuilder::LanesOf(tile.sums[0]);
  const auto finish_row = [&](const Index& row, llvm::function_ref<mlir::Value(int64_t)> sum) {
    const Index offset = tile.offset_of(row);
    for (int64_t v = 0; v < vectors; ++v) {
      const int lanes = static_cast<int>(std::min<int64_t>(width, tile.columns - (v * width)));
      elements.EmitEpilogue(offset + (v * width) + k.indices().Lane(lanes),
                            SomeLanes(k, sum(v), 0, lanes));
    }
  };
  const auto from_registers = [&] {
    for (int64_t row = 0; row < tile.rows; ++row)
      finish_row(row, [&](int64_t v) { return tile.sums[(row * vectors) + v]; });
  };
  // So that there is one row's worth of code, and registers for it.
  const auto through_stack = [&] {
    const DType dtype = ir::DTypeOf(ir::HeroOf(elements.fusion())->getResult(0));
    const mlir::Value memory = k.Scratch(dtype, std::ssize(tile.sums) * width);
    const Index lane = k.indices().Lane(width);
    for (int64_t i = 0; i < std::ssize(tile.sums); ++i)
      Store(k, memory, dtype, (i * width) + lane, tile.sums[i]);
    k.For(tile.first_row, tile.last_row, tile.rows, [&](const Index& row) {
      const auto sum_at = [&](const Index& column) {
        return Load(k, memory, dtype, (row * vectors * width) + column);
      };
      if (tile.columns.is_constant())
        return finish_row(row, [&](int64_t v) { return sum_at((v * width) + lane); });
      const Index offset = tile.offset_of(row);
      ForVectors(k, tile.columns, width, [&](const Index& column) {
        elements.EmitEpilogue(offset + column, sum_at(column));
      });
    });
  };
  if (!tile.columns.is_constant() || (tile.rows > 1 && elements.HasLongEpilogue()))
    return through_stack();
  const Index left_out = tile.first_row + tile.rows - tile.last_row;
  left_out == 0 ? from_registers() : k.If(k.Less(left_out, 1), from_registers, through_stack);
}

void PrefetchForEpilogue(ElementEmitter& elements, const Index& offset, const Sizes& starts,
                         int64_t length) {
  const auto fetch = [&](unsigned buffer, DType dtype) {
    for (const Size start : starts) {
      for (int64_t byte = 0; byte < length * SizeOf(dtype); byte += kCacheLine)
        Prefetch(elements.builder(), buffer, dtype, offset, (start * SizeOf(dtype)) + byte);
    }
  };
  ir::FusionOp fusion = elements.fusion();
  const mlir::Value result = fusion.getResult(0);
  // A small result is likely cached.
  if (Estimate(ir::TotalSize(result)) * SizeOf(kF32) <= elements.builder().target().l2_bytes / 4)
    return;
  for (const mlir::BlockArgument input : fusion.getBody()->getArguments()) {
    if (Same(ir::TotalSize(input), ir::TotalSize(result)) && IsReadElementwise(input))
      fetch(input.getArgNumber(), ir::DTypeOf(input));
  }
  if (!fusion.getInPlace()) fetch(fusion.getNumOperands(), ir::DTypeOf(result));
}

}  // namespace sluice::cpu
