#include "compiler/cpu/kernels/kept_rows.h"

#include <set>

#include "compiler/codegen/loop_plan.h"
#include "compiler/codegen/memory.h"
#include "compiler/cpu/kernels/kernels.h"

namespace sluice::cpu {
namespace {

// A shorter row is written out, or stays in registers.
constexpr int64_t kMinLength = 16;
constexpr int64_t kMaxStackBytes = 128 << 10;
constexpr int kRegistersPerValue = 4;
// A row of open length has this much room, and may well be short.
constexpr int64_t kOpenRoom = 4096;
constexpr int kRegistersPerValueIfOpen = 2;

int64_t RoomFor(Size length) { return length.is_constant() ? length.example() : kOpenRoom; }

// The ops whose loops compute a tensor: reductions, and the fusion's terminator.
using Passes = std::set<mlir::Operation*>;

bool KeepsPositions(mlir::Operation* op) {
  return ir::IsElementwise(op) || mlir::isa<ir::ReshapeOp>(op);
}

bool PassesOverRows(mlir::Operation* op, Size rows) {
  if (mlir::isa<ir::YieldOp>(op)) return true;
  auto reduce = mlir::dyn_cast<ir::ReduceOp>(op);
  return reduce && Same(ir::TotalSize(reduce), rows) && !reduce.getAxes().empty() &&
         Same(Product(
                  llvm::ArrayRef<Size>(ir::SizesOf(reduce)).drop_front(reduce.getAxes().front())),
              1);
}

llvm::DenseMap<mlir::Operation*, Passes> PassesOf(mlir::Block& body, Size rows) {
  llvm::DenseMap<mlir::Operation*, Passes> passes;
  for (mlir::Operation& op : llvm::reverse(body)) {
    Passes own;
    if (PassesOverRows(&op, rows)) own.insert(&op);
    for (mlir::Operation* user : op.getUsers()) {
      if (KeepsPositions(&op)) own.insert(passes[user].begin(), passes[user].end());
    }
    passes[&op] = std::move(own);
  }
  return passes;
}

}  // namespace

KeptRows::KeptRows(ElementEmitter& elements, Size rows) : elements_(elements), rows_(rows) {
  mlir::Block& body = *elements.fusion().getBody();
  const llvm::DenseMap<mlir::Operation*, Passes> passes = PassesOf(body, rows);
  llvm::DenseSet<mlir::Value> costly;
  int64_t bytes = 0;
  for (mlir::Operation& op : body.without_terminator()) {
    const mlir::Value tensor = op.getResult(0);
    const auto is_costly = [&](mlir::Value operand) { return costly.contains(operand); };
    if (!KeepsPositions(&op) ||
        (!ir::TraitsOf(&op).is_costly && llvm::none_of(op.getOperands(), is_costly)))
      continue;
    // It is best kept where the passes part.
    const Passes& own = passes.at(&op);
    const bool is_last_shared = own.size() > 1 && llvm::any_of(op.getUsers(), [&](auto* user) {
                                  return !passes.at(user).empty() && passes.at(user) != own;
                                });
    const Size length = ExactQuotient(ir::TotalSize(tensor), rows).value_or(0);
    const int64_t row_bytes = RoomFor(length) * SizeOf(ir::DTypeOf(tensor));
    if (is_last_shared && Estimate(length) >= kMinLength && bytes + row_bytes <= kMaxStackBytes &&
        length <= RoomFor(length)) {
      tensors_.push_back(tensor);
      bytes += row_bytes;
    } else {
      costly.insert(tensor);
    }
  }
}

// The other passes are so quick that they would wait for memory, which this costly one leaves idle.
void KeptRows::PrefetchNeighbours(const Index& offset, Size length) {
  KernelBuilder& k = elements_.builder();
  ir::FusionOp fusion = elements_.fusion();
  if (offset.partial_lane() != nullptr) return;
  for (const auto [buffer, tensor] : llvm::enumerate(llvm::concat<mlir::Value>(
           fusion.getOperands(), mlir::ValueRange(fusion.getResults())))) {
    if (!Same(ir::TotalSize(tensor), rows_ * length) ||
        AlwaysLess(ir::TotalBytes(tensor), k.target().l2_bytes / 4))
      continue;
    const DType dtype = ir::DTypeOf(tensor);
    const Size ahead = buffer < fusion.getNumOperands() ? length * SizeOf(dtype) : Size();
    for (int64_t byte = 0; byte < int64_t{offset.lanes()} * SizeOf(dtype); byte += kCacheLine)
      Prefetch(k, buffer, dtype, offset, ahead + byte);
  }
}

void KeptRows::Fill(const Index& row) {
  KernelBuilder& k = elements_.builder();
  for (const mlir::Value tensor : tensors_) {
    const DType dtype = ir::DTypeOf(tensor);
    const Size length = ir::TotalSize(tensor) / rows_;
    const Size run =
        CommonFactor(codegen::PlanLoops(k.indices(), tensor, rows_).extents.back(), length);
    const mlir::Value memory = k.Scratch(dtype, RoomFor(length));
    const int registers = run.is_constant() ? kRegistersPerValue : kRegistersPerValueIfOpen;
    k.For(length / run, [&](const Index& number) {
      ForVectors(k, run, registers * k.target().Lanes(kF32), [&](const Index& column) {
        const Index within = (number * run) + column;
        if (tensor == tensors_.front()) PrefetchNeighbours((row * length) + within, length);
        Store(k, memory, dtype, within,
              elements_.Emit(tensor,
                             codegen::Delinearize((row * length) + within, ir::SizesOf(tensor))));
      });
    });
    elements_.ReadFrom(tensor, {memory, row * length, length});
  }
}

}  // namespace sluice::cpu
