// Scatters, which update their own result in the order of the indices.

#include "compiler/codegen/arithmetic.h"
#include "compiler/cpu/kernels/kernels.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

namespace sluice::cpu {
namespace {

// Registers of totals that one walk along a chain of updates fills.
constexpr int kRegistersPerWalk = 4;
// 2^64 over the golden ratio, whose multiples spread neighbouring indices over a hash table.
constexpr uint64_t kHashFactor = 0x9E3779B97F4A7C15;

void CopyTable(ElementEmitter& elements, mlir::Value table) {
  KernelBuilder& k = elements.builder();
  const Size width = SizesOf(table)[1];
  k.For(elements.IsInResult(table) ? Size() : SizesOf(table)[0], [&](const Index& row) {
    ForVectors(k, width, k.target().Lanes(ir::DTypeOf(table)), [&](const Index& i) {
      elements.StoreResult((row * width) + i, elements.Emit(table, {row, i}));
    });
  });
}

KernelWork EmitScatterKernel(ElementEmitter& elements, ir::ScatterOp op) {
  KernelBuilder& k = elements.builder();
  const DType dtype = ir::DTypeOf(op);
  const Size rows = SizesOf(op)[0];
  const Size width = SizesOf(op)[1];
  CopyTable(elements, op.getInput());
  k.For(SizesOf(op.getIndices())[0], [&](const Index& j) {
    const mlir::Value index = elements.Emit(op.getIndices(), {j});
    k.If(IsLess(k, kU64, index, k.Evaluate(rows)), [&] {
      const Index start = k.Bind(index, 0, rows - 1) * width;
      ForVectors(k, width, k.target().Lanes(dtype), [&](const Index& i) {
        const mlir::Value update = elements.Emit(op.getUpdates(), {j, i});
        elements.StoreResult(start + i, Combined(k, op.getCombiner(), dtype,
                                                 elements.LoadResult(start + i), update));
      });
    });
  });
  return {.kind = "scatter", .flops = ir::TotalSize(op.getUpdates())};
}

// Each slot of the hash table has the latest position of some index, or `count` if it is free.
KernelWork EmitLinkUpdatesKernel(ElementEmitter& elements, ir::LinkUpdatesOp op) {
  KernelBuilder& k = elements.builder();
  const Size count = ir::TotalSize(op.getIndices());
  const Size table = 2 * count;
  const int64_t slots = ir::TotalSize(op) - table;
  const mlir::Value none = k.Evaluate(count);
  const auto index_at = [&](const Index& j) { return elements.Emit(op.getIndices(), {j}); };
  const auto slot_of = [&](mlir::Value index) {
    const mlir::Value hash = mlir::arith::ShRUIOp::create(
        k, Combined(k, Combine::kMul, kU64, index, k.Constant(kHashFactor)),
        k.Evaluate(64 - llvm::Log2_64(slots)));
    const Values probed = k.DoWhile({hash}, [&](const Values& state) {
      const Index slot = k.Bind(state[0], 0, slots - 1);
      const Index holder = k.Bind(elements.LoadResult(table + slot), 0, count);
      const mlir::Value is_of_another =
          Select(k, IsEqual(k, kI64, index_at(k.Min(holder, count - 1)), index), k.Constant(false),
                 k.Less(holder, count));
      return std::pair(is_of_another,
                       Values{Select(k, is_of_another, k.Evaluate((slot + 1) % slots), state[0])});
    });
    return table + k.Bind(probed[0], 0, slots - 1);
  };

  ForVectors(k, slots, k.target().Lanes(kI64),
             [&](const Index& slot) { elements.StoreResult(table + slot, none); });
  k.For(count, [&](const Index& j) {
    elements.StoreResult(j, none);
    elements.StoreResult(count + j, k.Evaluate(0));
    k.If(IsLess(k, kU64, index_at(j),
                k.Evaluate(ir::OpenAttribute(op, op.getRowsAttr().getInt())[0])),
         [&] {
           const Index slot = slot_of(index_at(j));
           const mlir::Value previous = elements.LoadResult(slot);
           elements.StoreResult(slot, k.Evaluate(j));
           k.If(
               IsEqual(k, kI64, previous, none),
               [&] { elements.StoreResult(count + j, k.Evaluate(1)); },
               [&] { elements.StoreResult(k.Bind(previous, 0, count - 1), k.Evaluate(j)); });
         });
  });
  return {.kind = "link", .flops = count};
}

KernelWork EmitLinkedScatterKernel(ElementEmitter& elements, ir::LinkedScatterOp op) {
  KernelBuilder& k = elements.builder();
  const DType dtype = ir::DTypeOf(op);
  const DType wide = codegen::RunningTotalType(Combine::kAdd, dtype);
  const Size count = ir::TotalSize(op.getIndices());
  const Size width = SizesOf(op)[1];
  CopyTable(elements, op.getInput());
  k.For(count, [&](const Index& first) {
    k.If(IsLess(k, kI64, k.Evaluate(0), elements.Emit(op.getLinks(), {count + first})), [&] {
      const Index start =
          k.Bind(elements.Emit(op.getIndices(), {first}), 0, SizesOf(op)[0] - 1) * width;
      ForVectors(k, width, kRegistersPerWalk * k.target().Lanes(wide), [&](const Index& i) {
        const Values initial = {Convert(k, elements.LoadResult(start + i), dtype, wide),
                                k.Evaluate(first)};
        const Values walked = k.DoWhile(initial, [&](const Values& state) {
          const Index j = k.Bind(state[1], 0, count - 1);
          const mlir::Value update =
              Convert(k, elements.Emit(op.getUpdates(), {j, i}), dtype, wide);
          const mlir::Value next = elements.Emit(op.getLinks(), {j});
          return std::pair(IsLess(k, kI64, next, k.Evaluate(count)),
                           Values{Combined(k, Combine::kAdd, wide, state[0], update), next});
        });
        elements.StoreResult(start + i, Convert(k, walked[0], wide, dtype));
      });
    });
  });
  return {.kind = "scatter", .flops = ir::TotalSize(op.getUpdates())};
}

const bool kRegistered =
    RegisterKernels(EmitScatterKernel, EmitLinkUpdatesKernel, EmitLinkedScatterKernel);

}  // namespace

}  // namespace sluice::cpu
