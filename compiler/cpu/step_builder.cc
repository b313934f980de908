#include "compiler/cpu/step_builder.h"

namespace sluice::cpu {
namespace {

namespace llvm_ir = mlir::LLVM;
using Predicate = llvm_ir::ICmpPredicate;

constexpr int64_t kSlotBytes = 8;

// The words that begin a row of a table of launches. A buffer and an offset follow for each of the
// kernel's buffers, and then its parameters. A grain of zero stands for none. In a segment with
// open sizes, the tasks, the grain and the parameters are entries of the run's table of sizes.
enum RowWord : uint8_t { kKernel, kTasks, kGrain, kBufferCount, kParameterCount, kRowHead };

}  // namespace

StepBuilder::StepBuilder(mlir::MLIRContext* context, symbolic::SizeProgramBuilder* sizes)
    : sizes_(sizes),
      builder_(mlir::UnknownLoc::get(context), context),
      module_(mlir::ModuleOp::create(builder_)) {
  StartFrame(kStepName, pointer_);
}

llvm_ir::LLVMFuncOp StepBuilder::StartFunction(const std::string& name, mlir::Type result,
                                               llvm::ArrayRef<mlir::Type> parameters) {
  builder_.setInsertionPointToEnd(module_->getBody());
  const bool is_step = functions_++ == 0;
  auto function = llvm_ir::LLVMFuncOp::create(
      builder_, is_step ? name : name + std::to_string(functions_),
      llvm_ir::LLVMFunctionType::get(result, parameters),
      is_step ? llvm_ir::Linkage::External : llvm_ir::Linkage::Internal);
  builder_.setInsertionPointToEnd(function.addEntryBlock(builder_));
  return function;
}

void StepBuilder::StartFrame(const std::string& name, llvm::ArrayRef<mlir::Type> parameters) {
  frame_ = {.function = StartFunction(name, builder_.getI64Type(), parameters)};
  frame_.arguments =
      llvm_ir::AllocaOp::create(builder_, pointer_, builder_.getI64Type(), Number(1), kSlotBytes);
}

void StepBuilder::FinishFrame() {
  llvm_ir::ReturnOp::create(builder_, Number(kStepSucceeded));
  frame_.arguments.getArraySize().getDefiningOp<llvm_ir::ConstantOp>().setValueAttr(
      builder_.getI64IntegerAttr(frame_.most_arguments));
}

void StepBuilder::Launch(const KernelCall& call) {
  int64_t slot = 0;
  const auto pass = [&](mlir::Value value) {
    llvm_ir::StoreOp::create(builder_, value, Offset(frame_.arguments, kSlotBytes * slot++));
  };
  for (const Placement& buffer : call.buffers) pass(AddressOf(buffer));
  for (const Size parameter : call.work->parameters) pass(Number(parameter));
  frame_.most_arguments = std::max(frame_.most_arguments, slot);

  const mlir::Value function = LoadPointer(FromHost(HostSlot::kKernels), call.kernel);
  if (call.grain) {
    Call({FromHost(HostSlot::kParallelFor), HostPointer(), function, frame_.arguments,
          Number(call.work->tasks), Number(*call.grain)});
  } else {
    Call({function, frame_.arguments, Number(0), Number(call.work->tasks)});
  }
}

void StepBuilder::LaunchFromTable(std::span<const KernelCall> calls) {
  const auto word_for = [&](Size size) {
    return sizes_ != nullptr ? sizes_->EntryOf(size) : int64_t{size};
  };
  const auto load_size = [&](mlir::Value row, int64_t slot) {
    const mlir::Value word = LoadWord(row, slot);
    return sizes_ != nullptr
               ? LoadWord(Advance(FromHost(HostSlot::kSizes), word.getType(), word), 0)
               : word;
  };
  std::vector<int64_t> words;
  for (const KernelCall& call : calls) {
    const int64_t buffers = std::ssize(call.buffers);
    const int64_t parameters = std::ssize(call.work->parameters);
    llvm::append_values(words, call.kernel, word_for(call.work->tasks),
                        word_for(call.grain.value_or(0)), buffers, parameters);
    for (const Placement& place : call.buffers)
      llvm::append_values(words, place.buffer, place.offset);
    for (const Size parameter : call.work->parameters) words.push_back(word_for(parameter));
    frame_.most_arguments = std::max(frame_.most_arguments, buffers + parameters);
  }
  const auto pointer_at = [&](HostSlot array, mlir::Value index) {
    return LoadPointer(Advance(FromHost(array), pointer_, index), 0);
  };
  ReadOn(StoreTable(words), Number(std::ssize(calls)), [&](mlir::Value row, mlir::Value) {
    const mlir::Value buffers = LoadWord(row, kBufferCount);
    mlir::Value rest = Offset(row, kSlotBytes * kRowHead);
    rest = ReadOn(rest, buffers, [&](mlir::Value place, mlir::Value i) {
      const mlir::Value address = Advance(pointer_at(HostSlot::kBuffers, LoadWord(place, 0)),
                                          builder_.getI8Type(), LoadWord(place, 1));
      llvm_ir::StoreOp::create(builder_, address, Advance(frame_.arguments, pointer_, i));
      return Offset(place, 2 * kSlotBytes);
    });
    const mlir::Value parameters = Advance(frame_.arguments, pointer_, buffers);
    rest = ReadOn(rest, LoadWord(row, kParameterCount), [&](mlir::Value word, mlir::Value i) {
      llvm_ir::StoreOp::create(builder_, load_size(word, 0), Advance(parameters, pointer_, i));
      return Offset(word, kSlotBytes);
    });

    const mlir::Value function = pointer_at(HostSlot::kKernels, LoadWord(row, kKernel));
    const mlir::Value tasks = load_size(row, kTasks);
    const mlir::Value grain = load_size(row, kGrain);
    mlir::Block* shared = frame_.function.addBlock();
    mlir::Block* alone = frame_.function.addBlock();
    mlir::Block* after = frame_.function.addBlock();
    llvm_ir::CondBrOp::create(builder_, IsNotZero(grain), shared, alone);
    builder_.setInsertionPointToEnd(shared);
    Call({FromHost(HostSlot::kParallelFor), HostPointer(), function, frame_.arguments, tasks,
          grain});
    llvm_ir::BrOp::create(builder_, after);
    builder_.setInsertionPointToEnd(alone);
    Call({function, frame_.arguments, Number(0), tasks});
    llvm_ir::BrOp::create(builder_, after);
    builder_.setInsertionPointToEnd(after);
    return rest;
  });
}

mlir::Value StepBuilder::StoreTable(llvm::ArrayRef<int64_t> words) {
  auto top = mlir::ImplicitLocOpBuilder::atBlockEnd(builder_.getLoc(), module_->getBody());
  auto table = llvm_ir::GlobalOp::create(
      top, llvm_ir::LLVMArrayType::get(top.getI64Type(), words.size()), /*isConstant=*/true,
      llvm_ir::Linkage::Private, "launches" + std::to_string(++tables_),
      top.getI64TensorAttr(words), kSlotBytes, /*addrSpace=*/0, /*dsoLocal=*/true);
  return llvm_ir::AddressOfOp::create(builder_, table);
}

mlir::Value StepBuilder::ReadOn(mlir::Value address, mlir::Value count,
                                llvm::function_ref<mlir::Value(mlir::Value, mlir::Value)> body) {
  mlir::Block* top = frame_.function.addBlock();
  mlir::Block* work = frame_.function.addBlock();
  mlir::Block* after = frame_.function.addBlock();
  const mlir::Value here = top->addArgument(pointer_, builder_.getLoc());
  const mlir::Value turn = top->addArgument(builder_.getI64Type(), builder_.getLoc());
  llvm_ir::BrOp::create(builder_, mlir::ValueRange{address, Number(0)}, top);
  builder_.setInsertionPointToEnd(top);
  llvm_ir::CondBrOp::create(
      builder_, llvm_ir::ICmpOp::create(builder_, Predicate::slt, turn, count), work, after);
  builder_.setInsertionPointToEnd(work);
  const mlir::Value next = body(here, turn);
  llvm_ir::BrOp::create(
      builder_, mlir::ValueRange{next, llvm_ir::AddOp::create(builder_, turn, Number(1))}, top);
  builder_.setInsertionPointToEnd(after);
  return here;
}

void StepBuilder::Check(const Placement& condition, int64_t check) {
  ReturnUnless(IsTrue(condition), check);
}

void StepBuilder::TellHost(HostSlot slot, int64_t number) {
  Call({FromHost(slot), HostPointer(), Number(number)});
}

void StepBuilder::AskHost(HostSlot slot, int64_t number) {
  const mlir::Value succeeded =
      Call({FromHost(slot), HostPointer(), Number(number)}, builder_.getI8Type());
  ReturnUnless(IsNotZero(succeeded), kStepHostFailed);
}

void StepBuilder::Record(int64_t tape, const Placement& iteration, const Placement& value,
                         Size bytes) {
  const mlir::Value had_room = Call({FromHost(HostSlot::kRecord), HostPointer(), Number(tape),
                                     LoadInteger(iteration), AddressOf(value), Number(bytes)},
                                    builder_.getI8Type());
  ReturnUnless(IsNotZero(had_room), kStepOutOfMemory);
}

void StepBuilder::Recall(int64_t tape, const Placement& iteration, const Placement& result,
                         Size bytes) {
  Call({FromHost(HostSlot::kRecall), HostPointer(), Number(tape), LoadInteger(iteration),
        AddressOf(result), Number(bytes)});
}

void StepBuilder::Branch(const Placement& selector, DType dtype, int64_t count,
                         llvm::function_ref<void(int64_t)> branch) {
  mlir::Block* after = frame_.function.addBlock();
  for (int64_t i = 0; i < count; ++i) {
    mlir::Block* next = i + 1 < count ? frame_.function.addBlock() : after;
    if (next != after) {
      const mlir::Value is_chosen =
          dtype == kBool ? IsTrue(selector) : Compare(Predicate::eq, LoadInteger(selector), i);
      mlir::Block* chosen = frame_.function.addBlock();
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
  mlir::Block* top = frame_.function.addBlock();
  mlir::Block* after = frame_.function.addBlock();
  // A loop that nothing can interrupt tests only a register.
  const mlir::Value flag = FromHost(HostSlot::kInterrupt);
  llvm_ir::CondBrOp::create(builder_, IsTrue(enter), top, after);
  builder_.setInsertionPointToEnd(top);
  mlir::Block* poll = frame_.function.addBlock();
  mlir::Block* work = frame_.function.addBlock();
  llvm_ir::CondBrOp::create(builder_, IsNotZero(flag), poll, work);
  builder_.setInsertionPointToEnd(poll);
  auto raised = llvm_ir::LoadOp::create(builder_, builder_.getI8Type(), flag, /*alignment=*/1);
  raised.setOrdering(llvm_ir::AtomicOrdering::monotonic);
  ReturnUnless(llvm_ir::ICmpOp::create(builder_, Predicate::eq, raised,
                                       llvm_ir::ZeroOp::create(builder_, raised.getType())),
               kStepInterrupted);
  llvm_ir::BrOp::create(builder_, work);
  builder_.setInsertionPointToEnd(work);
  // In order, it would not have begun after such a failure, and it may have no end.
  for (int64_t i = 0; i < frame_.earlier_strands; ++i) {
    auto status =
        llvm_ir::LoadOp::create(builder_, builder_.getI64Type(),
                                Offset(frame_.function.getArgument(1), kSlotBytes * i), kSlotBytes);
    status.setOrdering(llvm_ir::AtomicOrdering::monotonic);
    ReturnUnless(Compare(Predicate::eq, status, kStepSucceeded), kStepInterrupted);
  }
  body();
  llvm_ir::CondBrOp::create(builder_, IsTrue(again), top, after);
  builder_.setInsertionPointToEnd(after);
}

// The arguments of its tasks are a status for each strand, and then the host.
void StepBuilder::SideBySide(int64_t count, llvm::function_ref<void(int64_t)> strand) {
  const llvm_ir::LLVMFuncOp tasks = EmitStrands(count, strand);
  for (int64_t i = 0; i <= count; ++i) {
    llvm_ir::StoreOp::create(builder_, i < count ? Number(kStepSucceeded) : HostPointer(),
                             Offset(frame_.arguments, kSlotBytes * i));
  }
  frame_.most_arguments = std::max(frame_.most_arguments, count + 1);
  Call({FromHost(HostSlot::kParallelFor), HostPointer(),
        llvm_ir::AddressOfOp::create(builder_, tasks), frame_.arguments, Number(count), Number(1)});
  for (int64_t i = 0; i < count; ++i) {
    const mlir::Value status = LoadWord(frame_.arguments, i);
    ReturnUnless(Compare(Predicate::eq, status, kStepSucceeded), status);
  }
}

llvm_ir::LLVMFuncOp StepBuilder::EmitStrands(int64_t count,
                                             llvm::function_ref<void(int64_t)> strand) {
  const mlir::OpBuilder::InsertionGuard guard(builder_);
  const Frame outer = frame_;
  std::vector<llvm_ir::LLVMFuncOp> strands;
  for (int64_t i = 0; i < count; ++i) {
    StartFrame("strand", {pointer_, pointer_});
    frame_.earlier_strands = i;
    strand(i);
    FinishFrame();
    strands.push_back(frame_.function);
  }
  frame_ = outer;

  const mlir::Type integer = builder_.getI64Type();
  llvm_ir::LLVMFuncOp tasks = StartFunction(
      "strands", llvm_ir::LLVMVoidType::get(builder_.getContext()), {pointer_, integer, integer});
  const mlir::Value statuses = tasks.getArgument(0);
  for (int64_t i = 0; i < count; ++i) {
    mlir::Block* run = tasks.addBlock();
    mlir::Block* next = tasks.addBlock();
    const mlir::Value is_wanted =
        llvm_ir::AndOp::create(builder_, Compare(Predicate::sle, tasks.getArgument(1), i),
                               Compare(Predicate::sgt, tasks.getArgument(2), i));
    llvm_ir::CondBrOp::create(builder_, is_wanted, run, next);
    builder_.setInsertionPointToEnd(run);
    const mlir::Value status =
        llvm_ir::CallOp::create(builder_, strands[i],
                                mlir::ValueRange{LoadPointer(statuses, count), statuses})
            .getResult();
    llvm_ir::StoreOp::create(builder_, status, Offset(statuses, kSlotBytes * i), kSlotBytes)
        .setOrdering(llvm_ir::AtomicOrdering::monotonic);
    llvm_ir::BrOp::create(builder_, next);
    builder_.setInsertionPointToEnd(next);
  }
  llvm_ir::ReturnOp::create(builder_, mlir::ValueRange());
  return tasks;
}

mlir::OwningOpRef<mlir::ModuleOp> StepBuilder::Finish() {
  FinishFrame();
  return std::move(module_);
}

mlir::Value StepBuilder::Compare(Predicate predicate, mlir::Value value, int64_t number) {
  return llvm_ir::ICmpOp::create(builder_, predicate, value, Number(number));
}

mlir::Value StepBuilder::HostPointer() { return frame_.function.getArgument(0); }

mlir::Value StepBuilder::Number(Size value) {
  if (!value.is_constant()) return LoadWord(FromHost(HostSlot::kSizes), sizes_->EntryOf(value));
  return llvm_ir::ConstantOp::create(builder_, builder_.getI64Type(), value.example());
}

mlir::Value StepBuilder::Offset(mlir::Value address, int64_t bytes) {
  return bytes == 0 ? address : Advance(address, builder_.getI8Type(), Number(bytes));
}

mlir::Value StepBuilder::Advance(mlir::Value address, mlir::Type element, mlir::Value count) {
  return llvm_ir::GEPOp::create(builder_, address.getType(), element, address,
                                mlir::ValueRange{count});
}

mlir::Value StepBuilder::LoadWord(mlir::Value array, int64_t slot) {
  return llvm_ir::LoadOp::create(builder_, builder_.getI64Type(), Offset(array, kSlotBytes * slot));
}

mlir::Value StepBuilder::LoadPointer(mlir::Value array, int64_t slot) {
  return llvm_ir::LoadOp::create(builder_, array.getType(), Offset(array, kSlotBytes * slot));
}

mlir::Value StepBuilder::FromHost(HostSlot slot) {
  return LoadPointer(HostPointer(), static_cast<int64_t>(slot));
}

mlir::Value StepBuilder::AddressOf(const Placement& placement) {
  return Offset(LoadPointer(FromHost(HostSlot::kBuffers), placement.buffer), placement.offset);
}

mlir::Value StepBuilder::LoadInteger(const Placement& placement) {
  return LoadWord(AddressOf(placement), 0);
}

mlir::Value StepBuilder::IsTrue(const Placement& placement) {
  return IsNotZero(llvm_ir::LoadOp::create(builder_, builder_.getI8Type(), AddressOf(placement)));
}

mlir::Value StepBuilder::IsNotZero(mlir::Value value) {
  return llvm_ir::ICmpOp::create(builder_, Predicate::ne, value,
                                 llvm_ir::ZeroOp::create(builder_, value.getType()));
}

void StepBuilder::ReturnUnless(mlir::Value condition, int64_t status) {
  ReturnUnless(condition, Number(status));
}

void StepBuilder::ReturnUnless(mlir::Value condition, mlir::Value status) {
  mlir::Block* failed = frame_.function.addBlock();
  mlir::Block* passed = frame_.function.addBlock();
  llvm_ir::CondBrOp::create(builder_, condition, passed, failed);
  builder_.setInsertionPointToEnd(failed);
  llvm_ir::ReturnOp::create(builder_, status);
  builder_.setInsertionPointToEnd(passed);
}

mlir::Value StepBuilder::Call(mlir::ValueRange function_and_arguments, mlir::Type result) {
  const auto parameters = llvm::to_vector(function_and_arguments.drop_front().getTypes());
  const auto type = llvm_ir::LLVMFunctionType::get(
      result ? result : llvm_ir::LLVMVoidType::get(builder_.getContext()), parameters);
  return llvm_ir::CallOp::create(builder_, type, function_and_arguments).getResult();
}

}  // namespace sluice::cpu
