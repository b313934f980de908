#include "compiler/codegen/reductions.h"

#include "compiler/codegen/arithmetic.h"
#include "compiler/codegen/blocked_sum.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "ops/primitives/scalar.h"

namespace sluice::codegen {

using Values = KernelBuilder::Values;

// The most terms of a sum that share one running total.
constexpr int64_t kTermsPerBlock = 32;

int LanesOf(const Position& position) {
  int lanes = 1;
  for (const Index& index : position) lanes = std::max(lanes, index.lanes());
  return lanes;
}

Reduction::Reduction(ElementEmitter& elements, const Read& read)
    : elements_(elements),
      k_(elements.builder()),
      op_(read.tensor.getDefiningOp()),
      read_(read),
      wide_(AccumulatorType(dtype_)) {
  if (auto reduce = mlir::dyn_cast<ir::ReduceOp>(op_)) combiner_ = reduce.getCombiner();
}

LoopPlan Reduction::PlanLoops() const {
  return codegen::PlanLoops(k_.indices(), extents_, [&](const Position& inner) {
    return ReadsOf(op_, read_.position, inner);
  });
}

mlir::Value Reduction::Term(const Index& offset) {
  const Read term = ReadsOf(op_, read_.position, Delinearize(offset, extents_))[0];
  Read guarded = term;
  guarded.guards.insert(guarded.guards.begin(), read_.guards.begin(), read_.guards.end());
  const mlir::Value element = Convert(k_, elements_.Emit(guarded), dtype_, wide_);
  const mlir::Value in_use = k_.MaskOf(offset);
  const mlir::Value used = in_use ? Select(k_, in_use, element, Identity(1)) : element;
  return term.guards.empty() ? used : Select(k_, k_.Hold(term.guards), used, Identity(1));
}

mlir::Value Reduction::Add(mlir::Value a, mlir::Value b) {
  return Combined(k_, combiner_, wide_, a, b);
}

mlir::Value Reduction::Identity(int lanes) {
  return k_.Constant(scalar::IdentityOf(combiner_, wide_), lanes);
}

mlir::Value Reduction::AcrossLanes(mlir::Value vector) {
  int64_t lanes = KernelBuilder::LanesOf(vector);
  if (lanes == 1) return vector;
  const mlir::Value identity = Identity(static_cast<int>(lanes));
  const auto shuffle = [&](mlir::Value filler, int64_t first, int64_t count, int64_t limit) {
    Dims mask;
    for (int64_t i = first; i < first + count; ++i) mask.push_back(std::min(i, limit));
    return mlir::vector::ShuffleOp::create(k_, vector, filler, mask).getResult();
  };
  if (const auto whole = static_cast<int64_t>(llvm::PowerOf2Ceil(lanes)); whole > lanes) {
    vector = shuffle(identity, 0, whole, lanes);
    lanes = whole;
  }
  for (; lanes > 2; lanes /= 2) {
    vector =
        Add(shuffle(vector, 0, lanes / 2, lanes), shuffle(vector, lanes / 2, lanes / 2, lanes));
  }
  return Add(mlir::vector::ExtractOp::create(k_, vector, 0),
             mlir::vector::ExtractOp::create(k_, vector, 1));
}

mlir::Value Reduction::WrittenOut() {
  mlir::Value total = Term(0);
  for (int64_t i = 1; i < terms(); ++i) total = Add(total, Term(i));
  return total;
}

Values Reduction::Accumulate(const Sizes& extents, const Values& totals,
                             llvm::function_ref<Values(const Position&, const Values&)> step,
                             int64_t terms_per_step) {
  if (combiner_ != Combine::kAdd) return k_.ForEach(extents, totals, step);
  const int64_t block = std::max<int64_t>(kTermsPerBlock / terms_per_step, 1);
  return BlockedSum{wide_, block, step}.Emit(k_, extents, totals);
}

mlir::Value Reduction::InLoops(const LoopPlan& plan) {
  return Accumulate(plan.extents, {Identity(LanesOf(read_.position))},
                    [&](const Position& loops, const Values& total) {
                      return Values{Add(total[0], Term(Linearize(loops, plan.extents)))};
                    })[0];
}

mlir::Value Reduction::Finish(mlir::Value total) { return Convert(k_, total, wide_, dtype_); }

mlir::Value Displaces(KernelBuilder& k, ir::ArgReduceOp op, mlir::Value next, mlir::Value best) {
  const DType dtype = ir::DTypeOf(op.getInput());
  const mlir::Value beats = op.getCombiner() == Combine::kMax ? IsLess(k, dtype, best, next)
                                                              : IsLess(k, dtype, next, best);
  return NanWinsOr(k, dtype, next, best, beats);
}

mlir::Value EmitArgReduce(ElementEmitter& elements, ir::ArgReduceOp op, const Read& read) {
  KernelBuilder& k = elements.builder();
  const int lanes = LanesOf(read.position);
  const auto element = [&](const Index& i) {
    Read term = ReadsOf(op, read.position, {i})[0];
    term.guards = read.guards;
    return k.Splat(elements.Emit(term), lanes);
  };
  const Size extent = InnerExtents(op)[0];
  const Values first = {element(0), k.Constant(int64_t{0}, lanes)};
  return k.For(1, extent, extent, first, [&](const Index& i, const Values& best) -> Values {
    const mlir::Value next = element(i);
    const mlir::Value wins = Displaces(k, op, next, best[0]);
    return {Select(k, wins, next, best[0]), Select(k, wins, k.Evaluate(i), best[1])};
  })[1];
}

}  // namespace sluice::codegen
