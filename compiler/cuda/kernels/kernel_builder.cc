#include "compiler/cuda/kernels/kernel_builder.h"

#include <numeric>

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace sluice::cuda {
namespace {

namespace arith = mlir::arith;
namespace gpu = mlir::gpu;
namespace llvm_ir = mlir::LLVM;

constexpr unsigned kGlobalSpace = 1;
constexpr unsigned kSharedSpace = 3;

}  // namespace

int64_t BlockSizeFor(int64_t count) {
  // Small blocks spread a small kernel over more multiprocessors.
  if (count <= kWarpSize) return kWarpSize;
  if (count < kThreadsToFillDevice / 4) return 64;
  return count < 2 * kThreadsToFillDevice ? 128 : 256;
}

KernelBuilder::KernelBuilder(mlir::ModuleOp module, unsigned buffers, bool in_place)
    : codegen::KernelBuilder(
          module, llvm::SmallVector<mlir::Type>(
                      buffers, llvm_ir::LLVMPointerType::get(module.getContext(), kGlobalSpace))) {
  for (unsigned i = 0; i < buffers; ++i) {
    AddBuffer(function().getArgument(i));
    if (!in_place) function().setArgAttr(i, "llvm.noalias", getUnitAttr());
  }
}

void KernelBuilder::SetGrid(int64_t blocks, int64_t threads) {
  blocks_ = blocks;
  threads_ = threads;
  function()->setAttr("passthrough",
                      getArrayAttr(getStrArrayAttr({"nvvm.maxntid", std::to_string(threads)})));
  const auto bind = [&]<typename Op>(int64_t count) -> Index {
    if (count == 1) return 0;
    const auto read = [&]() -> mlir::Value {
      const mlir::Value number =
          Op::create(*this, getIndexType(), gpu::Dimension::x, getIndexAttr(count));
      return arith::IndexCastUIOp::create(*this, getI64Type(), number);
    };
    return BindAtTop(read, 0, count - 1);
  };
  block_ = bind.operator()<gpu::BlockIdOp>(blocks);
  thread_ = bind.operator()<gpu::ThreadIdOp>(threads);
}

void KernelBuilder::ForThreads(int64_t count, Body body) {
  const int64_t threads = std::min(BlockSizeFor(count), count);
  SetGrid(llvm::divideCeilSigned(count, threads), threads);
  IfWithin((block_ * threads) + thread_, count, body);
}

void KernelBuilder::IfWithin(const Index& index, int64_t extent, Body body) {
  const codegen::Guard guard = {index, extent};
  if (guard.AlwaysHolds()) return body(index);
  If(Hold({guard}), [&] { body(extent == 1 ? Index() : Bind(Evaluate(index), 0, extent - 1)); });
}

mlir::Value KernelBuilder::Shared(int64_t bytes) {
  shared_bytes_ = std::max(shared_bytes_, bytes);
  const auto type = llvm_ir::LLVMArrayType::get(getI8Type(), shared_bytes_);
  if (shared_ == nullptr) {
    const llvm_ir::GlobalOp global = [&] {
      const InsertionGuard guard(*this);
      setInsertionPoint(function());
      return llvm_ir::GlobalOp::create(*this, type, /*isConstant=*/false,
                                       llvm_ir::Linkage::Internal, "shared", mlir::Attribute(),
                                       kMaxAccessBytes, kSharedSpace);
    }();
    shared_ = global;
    shared_address_ = AtTop([&] { return llvm_ir::AddressOfOp::create(*this, global); });
  }
  mlir::cast<llvm_ir::GlobalOp>(shared_).setGlobalType(type);
  return shared_address_;
}

void KernelBuilder::Barrier() { gpu::BarrierOp::create(*this); }

mlir::Value KernelBuilder::Exchange(mlir::Value value, int64_t mask) {
  const mlir::Type type = value.getType();
  const unsigned bits = type.getIntOrFloatBitWidth();
  if (!type.isInteger()) {
    const mlir::Value word = arith::BitcastOp::create(*this, getIntegerType(bits), value);
    return arith::BitcastOp::create(*this, type, Exchange(word, mask));
  }
  if (bits < 32)
    return arith::TruncIOp::create(
        *this, type, Exchange(arith::ExtUIOp::create(*this, getI32Type(), value), mask));
  if (bits == 32) {
    return gpu::ShuffleOp::create(*this, value, static_cast<int32_t>(mask), kWarpSize,
                                  gpu::ShuffleMode::XOR)
        .getShuffleResult();
  }
  const auto half = [&](mlir::Value whole) -> mlir::Value {
    return arith::ExtUIOp::create(
        *this, type, Exchange(arith::TruncIOp::create(*this, getI32Type(), whole), mask));
  };
  const mlir::Value low = half(value);
  const mlir::Value high = half(arith::ShRUIOp::create(*this, value, Evaluate(32)));
  return arith::OrIOp::create(*this, arith::ShLIOp::create(*this, high, Evaluate(32)), low);
}

unsigned KernelBuilder::AlignmentOf(DType dtype, const Index& offset, int lanes) const {
  int64_t elements = std::gcd(lanes, kMaxAccessBytes / SizeOf(dtype));
  elements = CommonFactor(elements, offset.constant());
  for (const Index::Part& part : offset.parts())
    elements = CommonFactor(elements, part.coefficient);
  return elements * SizeOf(dtype);
}

mlir::Value KernelBuilder::CallMath(llvm::StringRef name, DType dtype, const Values& operands) {
  const std::string function = "__nv_" + name.str() + (dtype == kF32 ? "f" : "");
  const int lanes = LanesOf(operands[0]);
  if (lanes == 1) return Call(function, TypeOf(dtype), operands);
  mlir::Value result = operands[0];
  for (int lane = 0; lane < lanes; ++lane) {
    const auto scalars = llvm::map_to_vector(operands, [&](mlir::Value operand) -> mlir::Value {
      return mlir::vector::ExtractOp::create(*this, operand, lane);
    });
    result =
        mlir::vector::InsertOp::create(*this, Call(function, TypeOf(dtype), scalars), result, lane);
  }
  return result;
}

// The device has no instruction for 64 bits, which take several times as long.
mlir::Value KernelBuilder::EvaluateDivision(const codegen::Term& term, mlir::Value dividend,
                                            mlir::Value divisor) {
  if (!llvm::isUInt<32>(term.dividend.high()))
    return codegen::KernelBuilder::EvaluateDivision(term, dividend, divisor);
  const mlir::Value narrow = codegen::KernelBuilder::EvaluateDivision(
      term, arith::TruncIOp::create(*this, TypeOf(kI32, term.lanes), dividend),
      Constant(static_cast<uint32_t>(term.divisor), term.lanes));
  return arith::ExtUIOp::create(*this, dividend.getType(), narrow);
}

}  // namespace sluice::cuda
