#include "compiler/codegen/element_emitter.h"

#include "compiler/codegen/arithmetic.h"
#include "compiler/codegen/memory.h"
#include "compiler/dialect/bridge.h"

namespace sluice::codegen {

ElementEmitter::ElementEmitter(KernelBuilder& builder, ir::FusionOp fusion)
    : k_(builder), fusion_(fusion) {
  const auto in_epilogue = [&](mlir::Value tensor) { return epilogue_.contains(tensor); };
  for (mlir::Operation& op : fusion.getBody()->without_terminator()) {
    if (ir::IsContraction(&op) || llvm::any_of(op.getOperands(), in_epilogue))
      epilogue_[op.getResult(0)] = nullptr;
  }
}

mlir::Value ElementEmitter::Emit(const Read& read) {
  // The epilogue reads these at one position only, and cannot move away from its sums.
  if (const auto entry = epilogue_.find(read.tensor); entry != epilogue_.end()) {
    if (!entry->second) entry->second = Compute(read);
    return entry->second;
  }
  if (const std::optional<Tensor> splat = ir::SplatValue(read.tensor)) return k_.Constant(*splat);
  if (llvm::any_of(read.guards, std::mem_fn(&Guard::NeverHolds))) {
    return k_.Constant(Tensor::Zeros(ir::DTypeOf(read.tensor), {}));
  }
  Position key = read.position;
  for (const auto& [index, extent] : read.guards) key.insert(key.end(), {index, extent});
  return k_.Pure(read.tensor.getAsOpaquePointer(), key, [&] { return Compute(read); });
}

mlir::Value ElementEmitter::Compute(const Read& read) {
  if (const auto input = mlir::dyn_cast<mlir::BlockArgument>(read.tensor)) {
    // A guarded load may fall back on the start of the buffer, which must then be long enough.
    Guards guards = read.guards;
    const Index offset = read.offset();
    if (!guards.empty() && !AlwaysLess(offset.lanes() - 1, ir::TotalSize(input)))
      guards.push_back({offset, ir::TotalSize(input)});
    return Load(k_, k_.Buffer(input.getArgNumber()), ir::DTypeOf(input), offset, guards);
  }
  if (const auto entry = copies_.find(read.tensor); entry != copies_.end()) {
    const Copy& copy = entry->second;
    if (const Index offset = read.offset() - copy.first; Guard{offset, copy.count}.AlwaysHolds())
      return Load(k_, copy.memory, ir::DTypeOf(read.tensor), offset);
  }
  mlir::Operation* op = read.tensor.getDefiningOp();
  if (mlir::isa<ir::IotaOp>(op)) return k_.Evaluate(read.position[0]);
  if (auto size = mlir::dyn_cast<ir::SizeOp>(op))
    return k_.Evaluate(ir::OpenAttribute(op, size.getValue())[0]);
  if (mlir::isa<ir::GatherOp>(op)) return ComputeGather(read);
  if (ir::IsReduction(op)) return EmitReduction(read);

  const std::vector<Read> reads = ReadsOf(op, read.position);
  KernelBuilder::Values operands;
  for (const Read& operand : reads) operands.push_back(EmitOperand(read, operand));
  if (ir::IsElementwise(op)) return EmitElementwise(k_, op, operands);

  // A view, padding or a concatenation: the first operand that has the element.
  mlir::Value element = operands.back();
  for (size_t i = reads.size() - 1; i-- > 0;) {
    element = reads[i].guards.empty() ? operands[i]
                                      : Select(k_, k_.Hold(reads[i].guards), operands[i], element);
  }
  return element;
}

mlir::Value ElementEmitter::ComputeGather(const Read& read) {
  mlir::Operation* op = read.tensor.getDefiningOp();
  const Size last = InnerExtents(op)[0] - 1;
  const Read indices = ReadsOf(op, read.position, {0})[1];
  mlir::Value row = EmitOperand(read, indices);
  row = Combined(k_, Combine::kMin, kI64, Combined(k_, Combine::kMax, kI64, row, k_.Evaluate(0)),
                 k_.Evaluate(last));
  return EmitOperand(read, ReadsOf(op, read.position, {k_.Bind(row, 0, last)})[0]);
}

mlir::Value ElementEmitter::EmitOperand(const Read& user, Read operand) {
  operand.guards.insert(operand.guards.begin(), user.guards.begin(), user.guards.end());
  return Emit(operand);
}

bool ElementEmitter::IsInResult(mlir::Value table) const {
  return fusion().getInPlace() && mlir::isa<mlir::BlockArgument>(ir::WithoutReshapes(table));
}

mlir::Value ElementEmitter::LoadResult(const Index& offset) {
  return Load(k_, k_.Buffer(fusion_.getNumOperands()), ir::DTypeOf(fusion_.getResult(0)), offset);
}

void ElementEmitter::StoreResult(const Index& offset, mlir::Value value, unsigned result) {
  Store(k_, k_.Buffer(fusion_.getNumOperands() + result), ir::DTypeOf(fusion_.getResult(result)),
        offset, value);
}

void ElementEmitter::EmitResults(mlir::ValueRange tensors, const Position& position,
                                 const Index& offset) {
  // All are computed before any is stored, as a result may overwrite an input.
  const auto values =
      llvm::map_to_vector(tensors, [&](mlir::Value tensor) { return Emit(tensor, position); });
  for (unsigned i = 0; i < values.size(); ++i) StoreResult(offset, values[i], i);
}

mlir::Value ElementEmitter::Follow(mlir::Value sums, mlir::Value tensor, const Position& position) {
  for (auto& [each, value] : epilogue_)
    value = ir::IsContraction(each.getDefiningOp()) ? sums : nullptr;
  return Emit(tensor, position);
}

void ElementEmitter::EmitEpilogue(const Index& offset, mlir::Value sums) {
  const mlir::Value result = ir::ResultOf(fusion_);
  StoreResult(offset, Follow(sums, result, Delinearize(offset, ir::SizesOf(result))));
}

}  // namespace sluice::codegen
