#include "compiler/cpu/kernels/kernel_builder.h"

#include "compiler/codegen/memory.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace sluice::cpu {
namespace {

namespace llvm_ir = mlir::LLVM;

constexpr unsigned kScratchAlignment = 64;

llvm::SmallVector<mlir::Type> ArgumentTypes(mlir::MLIRContext* context) {
  const mlir::Type number = mlir::IntegerType::get(context, 64);
  return {llvm_ir::LLVMPointerType::get(context), number, number};
}

}  // namespace

KernelBuilder::KernelBuilder(mlir::ModuleOp module, const Target& target, unsigned buffers)
    : codegen::KernelBuilder(module, ArgumentTypes(module.getContext())), target_(target) {
  for (unsigned i = 0; i < buffers; ++i)
    AddBuffer(NextArgument(llvm_ir::LLVMPointerType::get(getContext())));
}

mlir::Value KernelBuilder::EvaluateSize(Size size) {
  parameters_.push_back(size);
  return NextArgument(getI64Type());
}

Index KernelBuilder::Parameter(Size value) {
  if (!value.is_constant()) return value;
  parameters_.push_back(value);
  return BindAtTop([&] { return NextArgument(getI64Type()); }, 0, std::max<int64_t>(value, 1));
}

mlir::Value KernelBuilder::Scratch(DType dtype, int64_t count) {
  // Before any loop, or LLVM would allocate it as the kernel runs.
  const InsertionGuard guard(*this);
  setInsertionPointToStart(&function().front());
  const mlir::Value bytes = llvm_ir::ConstantOp::create(*this, getI64Type(), count * SizeOf(dtype));
  return llvm_ir::AllocaOp::create(*this, Buffer(0).getType(), getI8Type(), bytes,
                                   kScratchAlignment);
}

void KernelBuilder::ForTasks(Size tasks, Body body) {
  if (Same(tasks, 1)) return body(0);
  For(Bind(function().getArgument(1), 0, tasks), Bind(function().getArgument(2), 0, tasks), tasks,
      body);
}

void KernelBuilder::ForTasks(Size first, Size count, Body body) {
  const Index begin = Bind(function().getArgument(1), 0, kMaxElements);
  const Index end = Bind(function().getArgument(2), 0, kMaxElements);
  For(Max(begin - first, 0), Min(end - first, count), count, body);
}

mlir::Value KernelBuilder::CallMath(llvm::StringRef name, DType dtype, const Values& operands) {
  const auto call = [&](const Values& scalars) {
    return Call(name.str() + (dtype == kF32 ? "f" : ""), TypeOf(dtype), scalars);
  };
  const int lanes = LanesOf(operands[0]);
  if (lanes == 1) return call(operands);
  Values buffers;
  for (const mlir::Value operand : operands) {
    buffers.push_back(Scratch(dtype, lanes));
    Store(*this, buffers.back(), dtype, indices().Lane(lanes), operand);
  }
  For(lanes, [&](const Index& lane) {
    const auto scalars = llvm::map_to_vector(
        buffers, [&](mlir::Value buffer) { return Load(*this, buffer, dtype, lane); });
    Store(*this, buffers[0], dtype, lane, call(scalars));
  });
  return Load(*this, buffers[0], dtype, indices().Lane(lanes));
}

mlir::Value KernelBuilder::NextArgument(mlir::Type type) {
  return llvm_ir::LoadOp::create(*this, type,
                                 Address(function().getArgument(0), kI64, arguments_++));
}

void Prefetch(KernelBuilder& k, unsigned buffer, DType dtype, const Index& offset,
              const Index& bytes) {
  const mlir::Value address =
      k.Address(k.Buffer(buffer), dtype, offset - k.indices().Lane(offset.lanes()));
  const mlir::Value line = llvm_ir::GEPOp::create(k, address.getType(), k.getI8Type(), address,
                                                  mlir::ValueRange{k.Evaluate(bytes)});
  llvm_ir::Prefetch::create(k, line, /*rw=*/0, /*hint=*/2, /*cache=*/1);
}

}  // namespace sluice::cpu
