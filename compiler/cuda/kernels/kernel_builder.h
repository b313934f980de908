#pragma once

#include "compiler/codegen/kernel_builder.h"

namespace sluice::cuda {

using codegen::Index;
using codegen::Position;

inline constexpr int64_t kWarpSize = 32;
inline constexpr int64_t kMaxBlockSize = 512;
inline constexpr int kMaxAccessBytes = 16;
// About so many threads hide the latency of memory on the largest devices.
inline constexpr int64_t kThreadsToFillDevice = 1 << 16;

// Builds the code of one thread of a kernel. Its parameters are the buffers' addresses.
class KernelBuilder final : public codegen::KernelBuilder {
 public:
  // Unless `in_place`, no buffer that is written has another name.
  KernelBuilder(mlir::ModuleOp module, unsigned buffers, bool in_place);

  // It comes first, and once.
  void SetGrid(int64_t blocks, int64_t threads);
  int64_t blocks() const { return blocks_; }
  int64_t threads() const { return threads_; }
  const Index& block() const { return block_; }
  const Index& thread() const { return thread_; }

  // Sets a grid with a thread for each of [0, count), and has each run `body`.
  void ForThreads(int64_t count, Body body);
  // Runs `body` on the index if it is in [0, extent).
  void IfWithin(const Index& index, int64_t extent, Body body);

  // The block's shared memory. It is the same at each call, so each use starts with a barrier.
  mlir::Value Shared(int64_t bytes);
  // Every thread of the block, or of the warp, must come to these.
  void Barrier();
  // The scalar of the thread whose number differs from this one's in the bits of `mask`.
  mlir::Value Exchange(mlir::Value value, int64_t mask);

  unsigned AlignmentOf(DType dtype, const Index& offset, int lanes) const override;
  mlir::Value CallMath(llvm::StringRef name, DType dtype, const Values& operands) override;

 protected:
  mlir::Value EvaluateDivision(const codegen::Term& term, mlir::Value dividend,
                               mlir::Value divisor) override;

 private:
  int64_t blocks_ = 1;
  int64_t threads_ = 1;
  Index block_;
  Index thread_;
  mlir::Operation* shared_ = nullptr;
  int64_t shared_bytes_ = 0;
  mlir::Value shared_address_;
};

// Threads in each block, for a kernel of `count` threads that do not work together.
int64_t BlockSizeFor(int64_t count);

}  // namespace sluice::cuda
