#pragma once

#include <span>

#include "compiler/cpu/kernels/kernels.h"
#include "core/sizes/size_program_builder.h"
#include "executor/program.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace sluice::cpu {

inline constexpr const char* kStepName = "step";

// A call of `Host::kernels[kernel]`: through the thread pool if there is a grain, or else directly.
struct KernelCall {
  int64_t kernel;
  std::vector<Placement> buffers;
  const KernelWork* work;
  std::optional<Size> grain;
};

// Builds the native function of a segment (see `StepFunction`), one op after another.
class StepBuilder {
 public:
  // `sizes` is for a segment that has open ones.
  StepBuilder(mlir::MLIRContext* context, symbolic::SizeProgramBuilder* sizes);

  void Launch(const KernelCall& call);
  // A loop over a table of them, which takes next to no time to compile, and a little more to run.
  void LaunchFromTable(std::span<const KernelCall> calls);
  // Returns `check` unless the bool at `condition` is true.
  void Check(const Placement& condition, int64_t check);

  // Calls the host's function in that slot with a number, such as that of a line to print.
  void TellHost(HostSlot slot, int64_t number);
  // The same for a function that may fail, which then ends the step.
  void AskHost(HostSlot slot, int64_t number);
  void Record(int64_t tape, const Placement& iteration, const Placement& value, Size bytes);
  void Recall(int64_t tape, const Placement& iteration, const Placement& result, Size bytes);
  // As `BranchOp` and `LoopOp`. The callbacks add what is inside.
  void Branch(const Placement& selector, DType dtype, int64_t count,
              llvm::function_ref<void(int64_t)> branch);
  void Loop(const Placement& enter, const Placement& again, llvm::function_ref<void()> body);

  // Runs `count` strands as tasks of the thread pool, so they must not use it themselves. If some
  // fail, the step fails as the first of those did.
  void SideBySide(int64_t count, llvm::function_ref<void(int64_t)> strand);

  mlir::OwningOpRef<mlir::ModuleOp> Finish();

 private:
  // The function that is being built. Its first argument is the host.
  struct Frame {
    mlir::LLVM::LLVMFuncOp function;
    mlir::LLVM::AllocaOp arguments;
    int64_t most_arguments = 1;
    // In a strand, the second argument points to the statuses of so many strands before it.
    int64_t earlier_strands = 0;
  };

  mlir::LLVM::LLVMFuncOp StartFunction(const std::string& name, mlir::Type result,
                                       llvm::ArrayRef<mlir::Type> parameters);
  void StartFrame(const std::string& name, llvm::ArrayRef<mlir::Type> parameters);
  void FinishFrame();
  mlir::LLVM::LLVMFuncOp EmitStrands(int64_t count, llvm::function_ref<void(int64_t)> strand);
  mlir::Value StoreTable(llvm::ArrayRef<int64_t> words);
  // `body` reads on from an address, and returns where it stopped. So does this, after `count`
  // turns.
  mlir::Value ReadOn(mlir::Value address, mlir::Value count,
                     llvm::function_ref<mlir::Value(mlir::Value address, mlir::Value turn)> body);
  mlir::Value Compare(mlir::LLVM::ICmpPredicate predicate, mlir::Value value, int64_t number);
  mlir::Value HostPointer();
  mlir::Value Number(Size value);
  mlir::Value Offset(mlir::Value address, int64_t bytes);
  mlir::Value Advance(mlir::Value address, mlir::Type element, mlir::Value count);
  mlir::Value LoadWord(mlir::Value array, int64_t slot);
  mlir::Value LoadPointer(mlir::Value array, int64_t slot);
  mlir::Value FromHost(HostSlot slot);
  mlir::Value AddressOf(const Placement& placement);
  mlir::Value LoadInteger(const Placement& placement);
  mlir::Value IsTrue(const Placement& placement);
  mlir::Value IsNotZero(mlir::Value value);
  void ReturnUnless(mlir::Value condition, int64_t status);
  void ReturnUnless(mlir::Value condition, mlir::Value status);
  // The result is null unless it is given a type.
  mlir::Value Call(mlir::ValueRange function_and_arguments, mlir::Type result = nullptr);

  symbolic::SizeProgramBuilder* sizes_;
  mlir::ImplicitLocOpBuilder builder_;
  mlir::OwningOpRef<mlir::ModuleOp> module_;
  mlir::Type pointer_ = mlir::LLVM::LLVMPointerType::get(builder_.getContext());
  Frame frame_;
  int64_t functions_ = 0;
  int64_t tables_ = 0;
};

}  // namespace sluice::cpu
