#include "compiler/cuda/kernels/kernel_builder.h"

#include <numeric>

#include "core/diagnostics/error.h"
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

llvm::SmallVector<mlir::Type> ParameterTypes(mlir::MLIRContext* context, unsigned buffers,
                                             unsigned numbers) {
  llvm::SmallVector<mlir::Type> types(buffers,
                                      llvm_ir::LLVMPointerType::get(context, kGlobalSpace));
  types.append(numbers, mlir::IntegerType::get(context, 64));
  return types;
}

}  // namespace

int64_t BlockSizeFor(int64_t count) {
  // Small blocks spread a small kernel over more multiprocessors.
  if (count <= kWarpSize) return kWarpSize;
  if (count < kThreadsToFillDevice / 4) return 64;
  return count < 2 * kThreadsToFillDevice ? 128 : 256;
}

KernelBuilder::KernelBuilder(Kernel& kernel, mlir::MLIRContext* context, unsigned buffers,
                             bool in_place, unsigned numbers)
    : codegen::KernelBuilder(
          *(kernel.module = mlir::ModuleOp::create(mlir::UnknownLoc::get(context))),
          ParameterTypes(context, buffers, numbers)),
      kernel_(kernel),
      buffers_(buffers) {
  for (unsigned i = 0; i < buffers; ++i) {
    AddBuffer(function().getArgument(i));
    if (!in_place) function().setArgAttr(i, "llvm.noalias", getUnitAttr());
  }
}

mlir::Value KernelBuilder::EvaluateSize(Size size) {
  if (kernel_.words.empty()) {
    std::ignore = function().insertArgument(
        buffers_, Buffer(0).getType(),
        getDictionaryAttr(getNamedAttr("llvm.noalias", getUnitAttr())), getLoc());
  }
  kernel_.words.push_back(size);
  return llvm_ir::LoadOp::create(
      *this, getI64Type(),
      Address(function().getArgument(buffers_), kI64, kernel_.words.size() - 1));
}

mlir::Value KernelBuilder::SetBlockSize(int64_t threads) {
  kernel_.threads = threads;
  function()->setAttr("passthrough",
                      getArrayAttr(getStrArrayAttr({"nvvm.maxntid", std::to_string(threads)})));
  const auto read = [&]<typename Op>(int64_t count) -> mlir::Value {
    return arith::IndexCastUIOp::create(
        *this, getI64Type(),
        Op::create(*this, getIndexType(), gpu::Dimension::x, getIndexAttr(count)));
  };
  if (threads > 1) thread_ = Bind(read.operator()<gpu::ThreadIdOp>(threads), 0, threads - 1);
  return read.operator()<gpu::BlockIdOp>(kernel_.blocks.is_constant() ? kernel_.blocks.example()
                                                                      : INT32_MAX);
}

void KernelBuilder::ForBlocks(Size blocks, int64_t threads, Body body) {
  if (blocks > INT32_MAX) Fail("limit-exceeded", "a kernel would need more blocks than a GPU has");
  kernel_.blocks = blocks;
  const mlir::Value block = SetBlockSize(threads);
  if (blocks.is_constant()) return body(blocks == 1 ? Index() : Bind(block, 0, blocks - 1));
  IfWithin(Bind(block, -1, INT32_MAX), blocks, body);
}

void KernelBuilder::ForAnyGrid(int64_t threads, llvm::function_ref<void(mlir::Value)> body) {
  kernel_.blocks = INT32_MAX;
  const Index block = Bind(SetBlockSize(threads), 0, INT32_MAX);
  body(Evaluate((block * threads) + thread_));
}

void KernelBuilder::ForThreads(Size count, Body body) {
  const int64_t threads = std::min(BlockSizeFor(Assumed(count)), Assumed(count));
  ForBlocks(CeilDiv(count, threads), threads,
            [&](const Index& block) { IfWithin((block * threads) + thread_, count, body); });
}

void KernelBuilder::AllowManyRegisters() {
  auto attributes = llvm::to_vector(function()->getAttrOfType<mlir::ArrayAttr>("passthrough"));
  attributes.push_back(getStrArrayAttr({"nvvm.minctasm", "1"}));
  function()->setAttr("passthrough", getArrayAttr(attributes));
}

void KernelBuilder::IfWithin(const Index& index, Size extent, Body body) {
  const codegen::Guard guard = {index, extent};
  if (guard.AlwaysHolds()) return body(index);
  If(Hold({guard}),
     [&] { body(Same(extent, 1) ? Index() : Bind(Evaluate(index), 0, extent - 1)); });
}

// Only memory whose size the launch gives can be more than 48 KiB.
mlir::Value KernelBuilder::Shared(int64_t bytes) {
  if (bytes > kMaxSharedBytes)
    Fail("internal", "a kernel would need %d bytes of shared memory", bytes);
  kernel_.shared_bytes = std::max(kernel_.shared_bytes, bytes);
  if (shared_) return shared_;
  const llvm_ir::GlobalOp global = [&] {
    const InsertionGuard guard(*this);
    setInsertionPoint(function());
    return llvm_ir::GlobalOp::create(*this, llvm_ir::LLVMArrayType::get(getI8Type(), 0),
                                     /*isConstant=*/false, llvm_ir::Linkage::External, "shared",
                                     mlir::Attribute(), kMaxAccessBytes, kSharedSpace);
  }();
  return shared_ = AtTop([&] { return llvm_ir::AddressOfOp::create(*this, global); });
}

KernelBuilder::Values KernelBuilder::Instruction(const std::string& text, mlir::TypeRange results,
                                                 mlir::ValueRange operands, bool is_warp_wide) {
  llvm::SmallVector<std::string> constraints;
  for (const mlir::Type type : results) constraints.emplace_back(type.isF32() ? "=f" : "=r");
  for (const mlir::Type type : operands.getTypes())
    constraints.emplace_back(type.isF32() ? "f" : "r");
  const mlir::Type type = results.size() == 1 ? results[0]
                                              : llvm_ir::LLVMStructType::getLiteral(
                                                    getContext(), llvm::to_vector(results));
  // An effect keeps LLVM from moving it into a branch that only some threads take.
  const mlir::Value whole =
      llvm_ir::InlineAsmOp::create(*this, type, operands, text, llvm::join(constraints, ","),
                                   /*has_side_effects=*/is_warp_wide, /*is_align_stack=*/false,
                                   llvm_ir::TailCallKind::None, nullptr, nullptr)
          .getRes();
  if (results.size() == 1) return {whole};
  return llvm::map_to_vector(llvm::seq<int64_t>(results.size()), [&](int64_t i) -> mlir::Value {
    return llvm_ir::ExtractValueOp::create(*this, whole, i);
  });
}

KernelBuilder::Values KernelBuilder::Split(mlir::Value vector) {
  if (LanesOf(vector) == 1) return {vector};
  return llvm::map_to_vector(llvm::seq(LanesOf(vector)), [&](int lane) -> mlir::Value {
    return mlir::vector::ExtractOp::create(*this, vector, lane);
  });
}

mlir::Value KernelBuilder::Join(mlir::ValueRange scalars) {
  mlir::Value vector = Splat(scalars[0], static_cast<int>(scalars.size()));
  for (int lane = 1; lane < std::ssize(scalars); ++lane)
    vector = mlir::vector::InsertOp::create(*this, scalars[lane], vector, lane);
  return vector;
}

mlir::Value KernelBuilder::RoundToBFloat16(mlir::Value x) {
  mlir::Type type = getBF16Type();
  if (LanesOf(x) > 1) type = mlir::VectorType::get({LanesOf(x)}, type);
  return arith::BitcastOp::create(*this, TypeOf(kBF16, LanesOf(x)),
                                  arith::TruncFOp::create(*this, type, x));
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
  const auto lanes = llvm::map_to_vector(operands, [&](mlir::Value each) { return Split(each); });
  Values results;
  for (size_t lane = 0; lane < lanes[0].size(); ++lane) {
    results.push_back(
        Call(function, TypeOf(dtype),
             llvm::map_to_vector(lanes, [&](const Values& each) { return each[lane]; })));
  }
  return Join(results);
}

// The device has no instruction for 64 bits, which take several times as long.
mlir::Value KernelBuilder::EvaluateDivision(const codegen::Term& term, mlir::Value dividend,
                                            mlir::Value divisor) {
  if (term.dividend.high() > UINT32_MAX || term.divisor > UINT32_MAX)
    return codegen::KernelBuilder::EvaluateDivision(term, dividend, divisor);
  const auto low_half = [&](mlir::Value whole) {
    return arith::TruncIOp::create(*this, TypeOf(kI32, term.lanes), whole);
  };
  const mlir::Value narrow =
      codegen::KernelBuilder::EvaluateDivision(term, low_half(dividend), low_half(divisor));
  return arith::ExtUIOp::create(*this, dividend.getType(), narrow);
}

}  // namespace sluice::cuda
