// A kernel has its scalar constants written into it. Where many would differ in nothing else, as
// initialisers do in their seeds, those scalars become operands, and one kernel serves them all.

#include <map>
#include <set>

#include "compiler/dialect/bridge.h"
#include "compiler/dialect/tensor_builder.h"
#include "compiler/passes/passes.h"

namespace sluice::ir {
namespace {

// Fewer variants compile quickly enough, and keep what constants gain them.
constexpr size_t kLeastVariants = 4;

// Code generators look at the constants of other ops, such as a divisor or an exponent.
bool MayBecomeOperand(mlir::Operation& op) {
  return mlir::isa<ConstantOp>(op) && SplatValue(op.getResult(0)) &&
         llvm::all_of(op.getUsers(), llvm::IsaPred<AddOp, SubOp, MulOp, MaxOp, MinOp, ThreefryOp,
                                                   EqualOp, NotEqualOp, LessOp, LessEqualOp>);
}

// Types and attributes are uniqued, so their addresses identify them.
using Structure = std::vector<std::pair<const void*, size_t>>;

struct Variant {
  FusionOp fusion;
  std::vector<ConstantOp> scalars;
};

Structure StructureOf(Variant& variant) {
  Structure structure = {{variant.fusion->getAttrDictionary().getAsOpaquePointer(), 0}};
  llvm::DenseMap<mlir::Value, size_t> numbers;
  const auto note = [&](mlir::Value value) {
    structure.emplace_back(value.getType().getAsOpaquePointer(),
                           numbers.try_emplace(value, numbers.size()).first->second);
  };
  llvm::for_each(variant.fusion.getBody()->getArguments(), note);
  for (mlir::Operation& op : *variant.fusion.getBody()) {
    structure.emplace_back(op.getName().getAsOpaquePointer(), op.getNumOperands());
    if (MayBecomeOperand(op)) {
      variant.scalars.push_back(mlir::cast<ConstantOp>(op));
    } else {
      structure.emplace_back(op.getAttrDictionary().getAsOpaquePointer(), 0);
    }
    llvm::for_each(op.getOperands(), note);
    llvm::for_each(op.getResults(), note);
  }
  return structure;
}

void MakeOperand(FusionOp fusion, ConstantOp scalar) {
  mlir::OpBuilder builder(fusion);
  const mlir::Value outer = MakeConstant(builder, scalar.getLoc(), SplatValue(scalar).value());
  fusion.getInputsMutable().append(outer);
  const mlir::Value inner = fusion.getBody()->addArgument(outer.getType(), outer.getLoc());
  builder.setInsertionPoint(scalar);
  scalar.replaceAllUsesWith(
      TensorBuilder(builder, scalar.getLoc()).Broadcast(inner, SizesOf(scalar)));
  scalar.erase();
}

void Share(std::vector<Variant>& variants) {
  const auto value_of = [](ConstantOp scalar) { return scalar.getValue().getAsOpaquePointer(); };
  std::set<llvm::SmallVector<const void*>> distinct;
  for (const Variant& variant : variants)
    distinct.insert(llvm::map_to_vector(variant.scalars, value_of));
  if (distinct.size() < kLeastVariants) return;
  for (size_t i = 0; i < distinct.begin()->size(); ++i) {
    if (llvm::all_of(distinct,
                     [&](const auto& values) { return values[i] == (*distinct.begin())[i]; }))
      continue;
    for (const Variant& variant : variants) MakeOperand(variant.fusion, variant.scalars[i]);
  }
}

}  // namespace

void ShareKernels(mlir::func::FuncOp function) {
  std::map<Structure, std::vector<Variant>> alike;
  function.walk([&](FusionOp fusion) {
    if (fusion.getBody()->getOps<ConstantOp>().empty()) return;
    Variant variant = {fusion};
    std::vector<Variant>& variants = alike[StructureOf(variant)];
    variants.push_back(std::move(variant));
  });
  for (auto& [structure, variants] : alike) Share(variants);
}

}  // namespace sluice::ir
