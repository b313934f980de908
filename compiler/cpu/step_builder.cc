#include "compiler/cpu/step_builder.h"

namespace sluice::cpu {
namespace {

namespace llvm_ir = mlir::LLVM;

constexpr int64_t kSlotBytes = 8;

}  // namespace

StepBuilder::StepBuilder(mlir::MLIRContext* context)
    : builder_(mlir::UnknownLoc::get(context), context), module_(mlir::ModuleOp::create(builder_)) {
  const mlir::Type pointer = llvm_ir::LLVMPointerType::get(context);
  builder_.setInsertionPointToEnd(module_->getBody());
  function_ = llvm_ir::LLVMFuncOp::create(
      builder_, kStepName, llvm_ir::LLVMFunctionType::get(builder_.getI64Type(), pointer));
  builder_.setInsertionPointToEnd(function_.addEntryBlock(builder_));
  arguments_ =
      llvm_ir::AllocaOp::create(builder_, pointer, builder_.getI64Type(), Number(1), kSlotBytes);
}

void StepBuilder::Launch(int64_t kernel, std::span<const Placement> buffers, const KernelWork& work,
                         std::optional<int64_t> grain) {
  int64_t slot = 0;
  const auto pass = [&](mlir::Value value) {
    llvm_ir::StoreOp::create(builder_, value, Offset(arguments_, kSlotBytes * slot++));
  };
  for (const Placement& buffer : buffers) pass(AddressOf(buffer));
  for (const int64_t parameter : work.parameters) pass(Number(parameter));
  most_arguments_ = std::max(most_arguments_, slot);

  const mlir::Value function = LoadPointer(FromHost(HostSlot::kKernels), kernel);
  if (grain) {
    Call({FromHost(HostSlot::kParallelFor), function_.getArgument(0), function, arguments_,
          Number(work.tasks), Number(*grain)});
  } else {
    Call({function, arguments_, Number(0), Number(work.tasks)});
  }
}

void StepBuilder::ReportLaunch(int64_t launch) {
  Call({FromHost(HostSlot::kLaunchDone), function_.getArgument(0), Number(launch)});
}

void StepBuilder::Check(const Placement& condition, int64_t check) {
  ReturnUnless(IsTrue(condition), check);
}

void StepBuilder::Print(int64_t line) {
  Call({FromHost(HostSlot::kPrint), function_.getArgument(0), Number(line)});
}

void StepBuilder::AllReduce(int64_t exchange) {
  const mlir::Value succeeded =
      Call({FromHost(HostSlot::kAllReduce), function_.getArgument(0), Number(exchange)},
           builder_.getI8Type());
  ReturnUnless(IsNotZero(succeeded), kStepAllReduceFailed);
}

void StepBuilder::Record(int64_t tape, const Placement& iteration, const Placement& value,
                         int64_t bytes) {
  const mlir::Value had_room =
      Call({FromHost(HostSlot::kRecord), function_.getArgument(0), Number(tape),
            LoadInteger(iteration), AddressOf(value), Number(bytes)},
           builder_.getI8Type());
  ReturnUnless(IsNotZero(had_room), kStepOutOfMemory);
}

void StepBuilder::Recall(int64_t tape, const Placement& iteration, const Placement& result,
                         int64_t bytes) {
  Call({FromHost(HostSlot::kRecall), function_.getArgument(0), Number(tape), LoadInteger(iteration),
        AddressOf(result), Number(bytes)});
}

void StepBuilder::Branch(const Placement& selector, DType dtype, int64_t count,
                         llvm::function_ref<void(int64_t)> branch) {
  mlir::Block* after = function_.addBlock();
  for (int64_t i = 0; i < count; ++i) {
    mlir::Block* next = i + 1 < count ? function_.addBlock() : after;
    if (next != after) {
      const mlir::Value is_chosen =
          dtype == kBool ? IsTrue(selector)
                         : llvm_ir::ICmpOp::create(builder_, llvm_ir::ICmpPredicate::eq,
                                                   LoadInteger(selector), Number(i));
      mlir::Block* chosen = function_.addBlock();
      llvm_ir::CondBrOp::create(builder_, is_chosen, chosen, next);
      builder_.setInsertionPointToEnd(chosen);
    }
    branch(i);
    llvm_ir::BrOp::create(builder_, after);
    builder_.setInsertionPointToEnd(next);
  }
}

void StepBuilder::Loop(const Placement& enter, const Placement& again,
                       llvm::function_ref<void()> body) {
  mlir::Block* top = function_.addBlock();
  mlir::Block* after = function_.addBlock();
  // A loop that nothing can interrupt tests only a register.
  const mlir::Value flag = FromHost(HostSlot::kInterrupt);
  llvm_ir::CondBrOp::create(builder_, IsTrue(enter), top, after);
  builder_.setInsertionPointToEnd(top);
  mlir::Block* poll = function_.addBlock();
  mlir::Block* work = function_.addBlock();
  llvm_ir::CondBrOp::create(builder_, IsNotZero(flag), poll, work);
  builder_.setInsertionPointToEnd(poll);
  auto raised = llvm_ir::LoadOp::create(builder_, builder_.getI8Type(), flag, /*alignment=*/1);
  raised.setOrdering(llvm_ir::AtomicOrdering::monotonic);
  ReturnUnless(llvm_ir::ICmpOp::create(builder_, llvm_ir::ICmpPredicate::eq, raised,
                                       llvm_ir::ZeroOp::create(builder_, raised.getType())),
               kStepInterrupted);
  llvm_ir::BrOp::create(builder_, work);
  builder_.setInsertionPointToEnd(work);
  body();
  llvm_ir::CondBrOp::create(builder_, IsTrue(again), top, after);
  builder_.setInsertionPointToEnd(after);
}

mlir::OwningOpRef<mlir::ModuleOp> StepBuilder::Finish() {
  llvm_ir::ReturnOp::create(builder_, Number(kStepSucceeded));
  arguments_.getArraySize().getDefiningOp<llvm_ir::ConstantOp>().setValueAttr(
      builder_.getI64IntegerAttr(most_arguments_));
  return std::move(module_);
}

mlir::Value StepBuilder::Number(int64_t value) {
  return llvm_ir::ConstantOp::create(builder_, builder_.getI64Type(), value);
}

mlir::Value StepBuilder::Offset(mlir::Value address, int64_t bytes) {
  if (bytes == 0) return address;
  return llvm_ir::GEPOp::create(builder_, address.getType(), builder_.getI8Type(), address,
                                mlir::ValueRange{Number(bytes)});
}

mlir::Value StepBuilder::LoadPointer(mlir::Value array, int64_t slot) {
  return llvm_ir::LoadOp::create(builder_, array.getType(), Offset(array, kSlotBytes * slot));
}

mlir::Value StepBuilder::FromHost(HostSlot slot) {
  return LoadPointer(function_.getArgument(0), static_cast<int64_t>(slot));
}

mlir::Value StepBuilder::AddressOf(const Placement& placement) {
  return Offset(LoadPointer(FromHost(HostSlot::kBuffers), placement.buffer), placement.offset);
}

mlir::Value StepBuilder::LoadInteger(const Placement& placement) {
  return llvm_ir::LoadOp::create(builder_, builder_.getI64Type(), AddressOf(placement));
}

mlir::Value StepBuilder::IsTrue(const Placement& placement) {
  return IsNotZero(llvm_ir::LoadOp::create(builder_, builder_.getI8Type(), AddressOf(placement)));
}

mlir::Value StepBuilder::IsNotZero(mlir::Value byte) {
  return llvm_ir::ICmpOp::create(builder_, llvm_ir::ICmpPredicate::ne, byte,
                                 llvm_ir::ZeroOp::create(builder_, byte.getType()));
}

void StepBuilder::ReturnUnless(mlir::Value condition, int64_t status) {
  mlir::Block* failed = function_.addBlock();
  mlir::Block* passed = function_.addBlock();
  llvm_ir::CondBrOp::create(builder_, condition, passed, failed);
  builder_.setInsertionPointToEnd(failed);
  llvm_ir::ReturnOp::create(builder_, Number(status));
  builder_.setInsertionPointToEnd(passed);
}

mlir::Value StepBuilder::Call(mlir::ValueRange function_and_arguments, mlir::Type result) {
  const auto parameters = llvm::to_vector(function_and_arguments.drop_front().getTypes());
  const auto type = llvm_ir::LLVMFunctionType::get(
      result ? result : llvm_ir::LLVMVoidType::get(builder_.getContext()), parameters);
  return llvm_ir::CallOp::create(builder_, type, function_and_arguments).getResult();
}

}  // namespace sluice::cpu
