#include "compiler/codegen/memory.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace sluice::codegen {
namespace {

namespace arith = mlir::arith;
namespace llvm_ir = mlir::LLVM;

DType InMemory(DType dtype) { return dtype == kBool ? kU8 : dtype; }

// An offset as the part that all lanes share, and the part that differs.
struct LaneSplit {
  Index shared;
  Index varying;

  explicit LaneSplit(const Index& offset) {
    for (const auto& [term, coefficient] : offset.parts()) {
      if (term->lanes > 1) varying = varying + Index(term, coefficient);
    }
    shared = offset - varying;
  }

  bool is_contiguous() const {
    return varying.AsTerm() != nullptr && varying.AsTerm()->kind == Term::kLane;
  }
};

mlir::Value LaneAddresses(KernelBuilder& k, mlir::Value buffer, DType dtype,
                          const LaneSplit& offset, int lanes) {
  mlir::Value steps = k.Splat(k.Evaluate(offset.varying), lanes);
  // One gather instruction takes twice as many 32-bit offsets.
  if (offset.varying.low() >= INT32_MIN && offset.varying.high() <= INT32_MAX) {
    steps = arith::TruncIOp::create(k, k.TypeOf(kI32, lanes), steps);
  }
  return llvm_ir::GEPOp::create(k, mlir::VectorType::get({lanes}, buffer.getType()),
                                k.TypeOf(dtype), k.Address(buffer, dtype, offset.shared),
                                mlir::ValueRange{steps});
}

mlir::Value LoadStored(KernelBuilder& k, mlir::Value buffer, DType dtype, const Index& offset,
                       const Guards& guards) {
  const LaneSplit split(offset);
  const unsigned alignment = SizeOf(dtype);
  mlir::Value valid = guards.empty() ? k.Constant(true) : k.Hold(guards);
  if (const mlir::Value in_use = k.MaskOf(offset))
    valid = arith::AndIOp::create(k, k.Splat(valid, offset.lanes()), in_use);
  const int lanes = std::max(offset.lanes(), KernelBuilder::LanesOf(valid));
  const mlir::Type type = k.TypeOf(dtype, lanes);
  const mlir::Value zeros = k.Constant(Tensor::Zeros(dtype, {}), lanes);
  if (lanes > 1 && !split.is_contiguous()) {
    return llvm_ir::masked_gather::create(k, type, LaneAddresses(k, buffer, dtype, split, lanes),
                                          k.Splat(valid, lanes), mlir::ValueRange{zeros},
                                          alignment);
  }
  mlir::Value address = k.Address(buffer, dtype, split.shared);
  if (KernelBuilder::LanesOf(valid) > 1) {
    return llvm_ir::MaskedLoadOp::create(k, type, address, valid, zeros, alignment,
                                         /*nontemporal=*/false);
  }
  // If any such vector lies in the buffer, the first does. That needs no mask and no branch.
  if (!guards.empty()) address = llvm_ir::SelectOp::create(k, valid, address, buffer);
  return llvm_ir::LoadOp::create(k, type, address, k.AlignmentOf(dtype, split.shared, lanes));
}

}  // namespace

mlir::Value Load(KernelBuilder& k, mlir::Value buffer, DType dtype, const Index& offset,
                 const Guards& guards) {
  const mlir::Value stored = LoadStored(k, buffer, InMemory(dtype), offset, guards);
  if (dtype != kBool) return stored;
  return arith::CmpIOp::create(k, arith::CmpIPredicate::ne, stored,
                               k.Constant(uint8_t{0}, KernelBuilder::LanesOf(stored)));
}

void Store(KernelBuilder& k, mlir::Value buffer, DType dtype, const Index& offset,
           mlir::Value value) {
  const LaneSplit split(offset);
  const int lanes = offset.lanes();
  value = k.Splat(value, lanes);
  if (dtype == kBool) value = arith::ExtUIOp::create(k, k.TypeOf(kU8, lanes), value);
  dtype = InMemory(dtype);
  const mlir::Value in_use = k.MaskOf(offset);
  if (in_use && split.is_contiguous()) {
    llvm_ir::MaskedStoreOp::create(k, value, k.Address(buffer, dtype, split.shared), in_use,
                                   SizeOf(dtype));
  } else if (lanes == 1 || split.is_contiguous()) {
    llvm_ir::StoreOp::create(k, value, k.Address(buffer, dtype, split.shared),
                             k.AlignmentOf(dtype, split.shared, lanes));
  } else {
    llvm_ir::masked_scatter::create(k, value, LaneAddresses(k, buffer, dtype, split, lanes),
                                    in_use ? in_use : k.Constant(true, lanes), SizeOf(dtype));
  }
}

}  // namespace sluice::codegen
