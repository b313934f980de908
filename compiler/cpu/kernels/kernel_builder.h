#pragma once

#include "compiler/codegen/arithmetic.h"
#include "compiler/codegen/kernel_builder.h"
#include "compiler/cpu/kernels/target.h"

namespace sluice::cpu {

using codegen::AccumulatorType;
using codegen::Guards;
using codegen::Index;
using codegen::kKernelName;
using codegen::Position;
using ir::SizeAt;
using ir::SizesOf;
using Values = codegen::KernelBuilder::Values;

// Builds a `KernelFunction`.
class KernelBuilder final : public codegen::KernelBuilder {
 public:
  KernelBuilder(mlir::ModuleOp module, const Target& target, unsigned buffers);

  const Target& target() const { return target_; }

  // A number that is passed at run time, so that kernels which differ only in it share their code.
  Index Parameter(Size value);
  const Sizes& parameters() const { return parameters_; }
  // Stack space, aligned for vectors.
  mlir::Value Scratch(DType dtype, int64_t count);

  // Loops over the tasks of this call, which are some of [0, tasks).
  void ForTasks(Size tasks, Body body);
  // Loops over those of them that are in [first, first + count), numbering these from zero.
  void ForTasks(Size first, Size count, Body body);

  // A caller's buffer may start at any element.
  unsigned AlignmentOf(DType dtype, const Index&, int) const override { return SizeOf(dtype); }
  mlir::Value CallMath(llvm::StringRef name, DType dtype, const Values& operands) override;

 protected:
  mlir::Value EvaluateSize(Size size) override;

 private:
  mlir::Value NextArgument(mlir::Type type);

  const Target& target_;
  int64_t arguments_ = 0;
  Sizes parameters_;
};

inline constexpr int64_t kCacheLine = 64;

// Asks for the line `bytes` past an element of a buffer to be brought into L2. It need not be
// mapped. Of an offset with lanes, the first counts.
void Prefetch(KernelBuilder& k, unsigned buffer, DType dtype, const Index& offset,
              const Index& bytes);

}  // namespace sluice::cpu
