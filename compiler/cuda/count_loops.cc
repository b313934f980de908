#include "compiler/cuda/count_loops.h"

#include "compiler/dialect/bridge.h"
#include "compiler/dialect/tensor_builder.h"

namespace sluice::cuda {
namespace {

// Iterations times ops, which bounds the size of a graph and the time to count.
constexpr int64_t kMaxUnrolledOps = 1 << 17;
constexpr int kMaxDepth = 64;

// Floats are left to the device, which might round them otherwise.
bool IsCounter(mlir::Value value) {
  return Same(ir::TotalSize(value), 1) && !IsFloat(ir::DTypeOf(value));
}

bool ComputesCounter(mlir::Operation* op) {
  return op->hasTrait<ir::Primitive>() && !ir::HasOpenSizes(op) && op->getNumResults() == 1 &&
         IsCounter(op->getResult(0)) && llvm::all_of(op->getOperands(), IsCounter);
}

// The ops that one iteration runs, or nothing if it needs the host.
std::optional<int64_t> SizeOfBody(ir::LoopOp loop) {
  int64_t size = 1;
  for (mlir::Operation& op : loop.getBody()->without_terminator()) {
    if (mlir::isa<ir::BranchOp, ir::PrintOp, ir::AllReduceOp, ir::CustomCallOp, ir::RecallOp>(op))
      return std::nullopt;
    size += ir::IsView(&op) ? 0 : 1;
    if (auto inner = mlir::dyn_cast<ir::LoopOp>(op)) {
      const auto trips = inner->getAttrOfType<mlir::IntegerAttr>(kTripsAttribute);
      if (!trips) return std::nullopt;
      size += trips.getInt() * SizeOfBody(inner).value();
    }
  }
  return size;
}

using Recalls = std::map<uint64_t, std::vector<ir::RecallOp>>;  // By tape.

class LoopCounter {
 public:
  LoopCounter(ir::LoopOp loop, const Recalls& recalls)
      : loop_(loop), body_(*loop.getBody()), recalls_(recalls) {}

  void Run() {
    const std::optional<int64_t> size = SizeOfBody(loop_);
    const std::optional<Tensor> enters = Fixed(loop_.getEnter());
    if (!size || !enters || !IsTrue(*enters) || !CanCarryTapes()) return;
    FindCounters();
    if (!IsForeseen(Next(-1)) || !Count(kMaxUnrolledOps / *size)) return;
    // The count holds for these sizes alone.
    for (const Size size : sizes_read_) std::ignore = int64_t{size};
    Tabulate();
    Rebuild();
  }

 private:
  static bool IsTrue(const Tensor& flag) { return flag.data<bool>()[0]; }
  // What the body yields for a carried value, or for -1, its condition.
  mlir::Value Next(int64_t carried) const { return body_.getTerminator()->getOperand(carried + 1); }

  // The value of a counter that is computed from constants alone.
  std::optional<Tensor> Fixed(mlir::Value value, int depth = 0) {
    if (const auto known = fixed_.find(value); known != fixed_.end()) return known->second;
    mlir::Operation* op = value.getDefiningOp();
    if (op == nullptr || !IsCounter(value) || depth > kMaxDepth) return std::nullopt;
    std::optional<Tensor> result = ir::ConstantValue(value);
    if (auto size = mlir::dyn_cast<ir::SizeOp>(op)) {
      sizes_read_.push_back(ir::OpenAttribute(op, size.getValue())[0]);
      result = Tensor(sizes_read_.back().example()).Reshaped(ir::DimsOf(value));
    } else if (ComputesCounter(op)) {
      std::vector<Tensor> operands;
      for (const mlir::Value operand : op->getOperands()) {
        if (std::optional<Tensor> known = Fixed(operand, depth + 1)) operands.push_back(*known);
      }
      if (operands.size() == op->getNumOperands())
        result = ir::PrimitiveCall(op).Evaluate(operands);
    }
    return fixed_[value] = result;
  }

  bool IsForeseen(mlir::Value value) { return counters_.contains(value) || Fixed(value); }

  bool CanCarryTapes() {
    return llvm::all_of(body_.getOps<ir::RecordOp>(), [&](ir::RecordOp record) {
      return llvm::all_of(RecallsOf(record), [&](ir::RecallOp recall) {
        mlir::Operation* reader = loop_->getBlock()->findAncestorOpInBlock(*recall);
        return reader != nullptr && loop_->isBeforeInBlock(reader);
      });
    });
  }

  llvm::ArrayRef<ir::RecallOp> RecallsOf(ir::RecordOp record) const {
    const auto found = recalls_.find(record.getTape());
    return found != recalls_.end() ? llvm::ArrayRef(found->second) : llvm::ArrayRef<ir::RecallOp>();
  }

  // The most carried values that depend on nothing but each other, and all that follows from them.
  void FindCounters() {
    for (unsigned i = 0; i < body_.getNumArguments(); ++i) {
      if (Fixed(loop_.getInitial()[i])) carried_.push_back(i);
    }
    do {
      counters_.clear();
      for (const unsigned i : carried_) counters_[body_.getArgument(i)] = {};
      for (mlir::Operation& op : body_) {
        const auto is_foreseen = [&](mlir::Value operand) { return IsForeseen(operand); };
        if (ComputesCounter(&op) && llvm::all_of(op.getOperands(), is_foreseen))
          counters_[op.getResult(0)] = {};
      }
    } while (std::erase_if(carried_, [&](unsigned i) { return !IsForeseen(Next(i)); }) > 0);
  }

  Tensor Latest(mlir::Value value) {
    const auto* const counter = counters_.find(value);
    return counter != counters_.end() ? counter->second.back() : Fixed(value).value();
  }

  bool Count(int64_t most) {
    std::vector<std::pair<mlir::Operation*, ir::PrimitiveCall>> steps;
    for (const auto& [value, history] : counters_) {
      if (mlir::Operation* op = value.getDefiningOp())
        steps.emplace_back(op, ir::PrimitiveCall(op));
    }
    for (const unsigned i : carried_) finals_.push_back(Latest(loop_.getInitial()[i]));
    do {
      if (++trips_ > most) return false;
      for (const auto [i, value] : llvm::zip_equal(carried_, finals_))
        counters_[body_.getArgument(i)].push_back(value);
      for (const auto& [op, call] : steps) {
        std::vector<Tensor> operands;
        for (const mlir::Value operand : op->getOperands()) operands.push_back(Latest(operand));
        counters_[op->getResult(0)].push_back(call.Evaluate(operands));
      }
      for (auto [i, value] : llvm::zip_equal(carried_, finals_)) value = Latest(Next(i));
    } while (IsTrue(Latest(Next(-1))));
    return true;
  }

  void Tabulate() {
    for (ir::AssertOp check : llvm::make_early_inc_range(body_.getOps<ir::AssertOp>())) {
      const auto* const condition = counters_.find(check.getCondition());
      if (condition != counters_.end() && llvm::all_of(condition->second, IsTrue)) check.erase();
    }
    mlir::OpBuilder outside(loop_);
    mlir::OpBuilder inside = mlir::OpBuilder::atBlockBegin(&body_);
    for (auto& [value, history] : counters_) {
      Tensor table = Tensor::Uninitialized(ir::DTypeOf(value), {trips_});
      std::byte* next = table.mutable_bytes().data();
      for (const Tensor& entry : history) next = std::ranges::copy(entry.bytes(), next).out;
      value.replaceAllUsesWith(
          ir::EntryOp::create(inside, value.getLoc(), value.getType(),
                              ir::MakeConstant(outside, value.getLoc(), table)));
    }
  }

  // The same loop, which carries its tapes and no counters.
  void Rebuild() {
    mlir::OpBuilder builder(loop_);
    ir::TensorBuilder build(builder, loop_.getLoc());
    llvm::BitVector is_counter(body_.getNumArguments());
    for (const auto [i, value] : llvm::zip_equal(carried_, finals_)) {
      loop_.getResult(i).replaceAllUsesWith(build.Constant(value));
      is_counter.set(i);
    }
    llvm::SmallVector<mlir::Value> kept;
    llvm::SmallVector<mlir::Value> initial;
    llvm::SmallVector<mlir::Value> yielded = {loop_.getEnter()};
    for (unsigned i = 0; i < body_.getNumArguments(); ++i) {
      if (is_counter[i]) continue;
      kept.push_back(loop_.getResult(i));
      initial.push_back(loop_.getInitial()[i]);
      yielded.push_back(Next(i));
    }
    body_.eraseArguments(is_counter);
    const auto records = llvm::to_vector(body_.getOps<ir::RecordOp>());
    for (ir::RecordOp record : records) {
      initial.push_back(build.Splat(0, ir::DTypeOf(record.getValue()),
                                    {trips_, ir::TotalSize(record.getValue())}));
      yielded.push_back(
          Write(record, body_.addArgument(initial.back().getType(), record.getLoc())));
    }
    body_.getTerminator()->setOperands(yielded);

    auto counted = ir::LoopOp::create(builder, loop_.getLoc(), mlir::ValueRange(initial).getTypes(),
                                      loop_.getEnter(), initial);
    counted->setAttr(kTripsAttribute, builder.getI64IntegerAttr(trips_));
    counted.getRegion().takeBody(loop_.getRegion());
    for (size_t i = 0; i < kept.size(); ++i) kept[i].replaceAllUsesWith(counted.getResult(i));
    for (size_t i = 0; i < records.size(); ++i) {
      for (const ir::RecallOp recall : RecallsOf(records[i]))
        Read(recall, counted.getResult(kept.size() + i));
      records[i]->erase();
    }
    loop_.erase();
  }

  static mlir::Value Write(ir::RecordOp record, mlir::Value tape) {
    mlir::OpBuilder builder(record);
    ir::TensorBuilder build(builder, record.getLoc());
    return build.Make<ir::ScatterOp>(
        ir::SizesOf(tape), tape, build.Reshape(record.getIteration(), {1}),
        build.Reshape(record.getValue(), {1, ir::SizeAt(tape, 1)}), Combine::kReplace);
  }

  static void Read(ir::RecallOp recall, mlir::Value tape) {
    mlir::OpBuilder builder(recall);
    ir::TensorBuilder build(builder, recall.getLoc());
    const Size width = ir::SizeAt(tape, 1);
    const mlir::Value row = build.Make<ir::GatherOp>(
        {1, 1, 1, width}, build.Reshape(tape, {1, 1, ir::SizeAt(tape, 0), width}),
        build.Reshape(recall.getIteration(), {1, 1}));
    recall.replaceAllUsesWith(build.Reshape(row, ir::SizesOf(recall)));
    recall.erase();
  }

  ir::LoopOp loop_;
  mlir::Block& body_;
  const Recalls& recalls_;
  llvm::DenseMap<mlir::Value, std::optional<Tensor>> fixed_;
  Sizes sizes_read_;
  std::vector<unsigned> carried_;
  llvm::MapVector<mlir::Value, std::vector<Tensor>>
      counters_;                // With their value in each iteration.
  std::vector<Tensor> finals_;  // One for each of `carried_`.
  int64_t trips_ = 0;
};

}  // namespace

void CountLoops(mlir::func::FuncOp function) {
  Recalls recalls;
  function.walk([&](ir::RecallOp recall) { recalls[recall.getTape()].push_back(recall); });
  // Inner loops come first, and a loop before its backward pass, which starts from its count.
  std::vector<ir::LoopOp> loops;
  function.walk([&](ir::LoopOp loop) { loops.push_back(loop); });
  for (const ir::LoopOp loop : loops) LoopCounter(loop, recalls).Run();
  ir::EraseDeadOps(function);
}

}  // namespace sluice::cuda
