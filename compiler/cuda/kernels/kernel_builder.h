#pragma once

#include "compiler/codegen/kernel_builder.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"

namespace sluice::cuda {

using codegen::Index;
using codegen::Position;
using ir::SizeAt;
using ir::SizesOf;
using Values = codegen::KernelBuilder::Values;

inline constexpr int64_t kWarpSize = 32;
inline constexpr int64_t kMaxBlockSize = 512;
inline constexpr int kMaxAccessBytes = 16;
// Every GPU that Sluice runs on has so much shared memory for a block.
inline constexpr int64_t kMaxSharedBytes = 99 << 10;
// About so many threads hide the latency of memory on the largest devices.
inline constexpr int64_t kThreadsToFillDevice = 1 << 16;

struct Kernel {
  mlir::OwningOpRef<mlir::ModuleOp> module;
  Size blocks = 1;
  int64_t threads = 1;
  int64_t shared_bytes = 0;
  Sizes words;  // The open sizes that it reads, through one more parameter.
};

// Builds the code of one thread of a kernel. Its parameters are the buffers' addresses, and then
// any numbers.
class KernelBuilder final : public codegen::KernelBuilder {
 public:
  // Unless `in_place`, no buffer that is written has another name.
  KernelBuilder(Kernel& kernel, mlir::MLIRContext* context, unsigned buffers, bool in_place,
                unsigned numbers = 0);

  mlir::Value Number(unsigned position) const {
    return function().getArgument(buffers_ + position);
  }

  // Sets the grid, and has each of its blocks run `body`. A kernel has one such call.
  void ForBlocks(Size blocks, int64_t threads, Body body);
  // The same for a grid that only its launch knows. `body` gets the thread's number in it.
  void ForAnyGrid(int64_t threads, llvm::function_ref<void(mlir::Value)> body);
  // Sets a grid with a thread for each of [0, count), and has each run `body`.
  void ForThreads(Size count, Body body);
  // Or else the assembler saves registers by putting off each load until its value is needed.
  void AllowManyRegisters();
  int64_t threads() const { return kernel_.threads; }
  const Index& thread() const { return thread_; }
  // Runs `body` on the index if it is in [0, extent).
  void IfWithin(const Index& index, Size extent, Body body);

  // The block's shared memory. It is the same at each call, so each use starts with a barrier.
  mlir::Value Shared(int64_t bytes);
  // Every thread of the block, or of the warp, must come to these.
  void Barrier();
  // The scalar of the thread whose number differs from this one's in the bits of `mask`.
  mlir::Value Exchange(mlir::Value value, int64_t mask);
  // One instruction of PTX, on scalars of 32 bits. Its results come first among its operands.
  Values Instruction(const std::string& text, mlir::TypeRange results, mlir::ValueRange operands,
                     bool is_warp_wide = false);

  // A vector's elements, and back.
  Values Split(mlir::Value vector);
  mlir::Value Join(mlir::ValueRange scalars);

  unsigned AlignmentOf(DType dtype, const Index& offset, int lanes) const override;
  mlir::Value CallMath(llvm::StringRef name, DType dtype, const Values& operands) override;
  mlir::Value RoundToBFloat16(mlir::Value x) override;

 protected:
  mlir::Value EvaluateSize(Size size) override;
  mlir::Value EvaluateDivision(const codegen::Term& term, mlir::Value dividend,
                               mlir::Value divisor) override;

 private:
  // Gives the block's number.
  mlir::Value SetBlockSize(int64_t threads);

  Kernel& kernel_;
  unsigned buffers_;
  Index thread_;
  mlir::Value shared_;
};

// Threads in each block, for a kernel of `count` threads that do not work together.
int64_t BlockSizeFor(int64_t count);

// What a schedule takes a size to be. It takes an open one to be large, as spare threads cost a
// short run less than too few cost a long one.
inline int64_t Assumed(Size size) {
  return size.is_constant() ? size.example() : std::min(16 * Estimate(size), kMaxElements);
}

}  // namespace sluice::cuda
