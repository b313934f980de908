#include "compiler/cpu/kernels/reductions.h"

#include "compiler/codegen/loop_plan.h"
#include "compiler/cpu/kernels/arithmetic.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "ops/primitives/scalar.h"

namespace sluice::cpu {
namespace {

using codegen::Read;
using Values = KernelBuilder::Values;

// A window this small is written out, so that its guards are known or hoisted.
constexpr int64_t kMaxUnrolledTerms = 9;
// Vectors of totals that are kept, to hide the latency of combining.
constexpr int kTotalsInFlight = 4;
constexpr int64_t kMinVectorExtent = 4;

int LanesOf(const Position& position) {
  int lanes = 1;
  for (const Index& index : position) lanes = std::max(lanes, index.lanes());
  return lanes;
}

mlir::Value EmitArgReduce(ElementEmitter& elements, ir::ArgReduceOp op, const Position& position) {
  KernelBuilder& k = elements.builder();
  const DType dtype = ir::DTypeOf(op.getInput());
  const int lanes = LanesOf(position);
  const auto element = [&](const Index& i) {
    return k.Splat(elements.Emit(codegen::ReadsOf(op, position, {i})[0]), lanes);
  };
  const int64_t extent = codegen::InnerExtents(op)[0];
  const Values first = {element(0), k.Constant(int64_t{0}, lanes)};
  return k.For(1, extent, extent, first, [&](const Index& i, const Values& best) -> Values {
    const mlir::Value next = element(i);
    const mlir::Value beats = op.getCombiner() == "max" ? IsLess(k, dtype, best[0], next)
                                                        : IsLess(k, dtype, next, best[0]);
    const mlir::Value wins = NanWinsOr(k, dtype, next, best[0], beats);
    return {Select(k, wins, next, best[0]), Select(k, wins, k.Evaluate(i), best[1])};
  })[1];
}

class Reduction {
 public:
  Reduction(ElementEmitter& elements, const Read& read)
      : elements_(elements),
        k_(elements.builder()),
        op_(read.tensor.getDefiningOp()),
        position_(read.position),
        guards_(read.guards) {
    if (auto reduce = mlir::dyn_cast<ir::ReduceOp>(op_)) combiner_ = reduce.getCombiner();
  }

  mlir::Value Emit() { return Convert(k_, Total(), wide_, dtype_); }

 private:
  mlir::Value Total() {
    const int lanes = LanesOf(position_);
    const int64_t terms = ir::Product(extents_);
    if (terms <= (lanes > 1 ? kMaxUnrolledTerms : kMinVectorExtent)) {
      mlir::Value total = Term(0);
      for (int64_t i = 1; i < terms; ++i) total = Add(total, Term(i));
      return total;
    }
    const codegen::LoopPlan plan = codegen::PlanLoops(
        k_.indices(), extents_,
        [&](const Position& inner) { return codegen::ReadsOf(op_, position_, inner); });
    if (lanes == 1 && plan.is_contiguous && plan.extents.back() >= kMinVectorExtent)
      return TotalByVectors(plan.extents);
    return k_.ForEach(plan.extents, {Identity(lanes)},
                      [&](const Position& loops, const Values& total) {
                        return Values{Add(total[0], Term(codegen::Linearize(loops, plan.extents)))};
                      })[0];
  }

  // Wide vectors while they fit, then one register's worth at a time, then what is left. Each width
  // has its own totals, which only meet at the end.
  mlir::Value TotalByVectors(const Dims& extents) {
    struct Stage {
      int width;
      int64_t start;
      int64_t steps;
    };
    std::vector<Stage> stages;
    Values initial;
    const int64_t length = extents.back();
    const int native = k_.target().Lanes(wide_);
    int64_t done = 0;
    for (const int width : {native * kTotalsInFlight, native, static_cast<int>(length % native)}) {
      if (width == 0 || length - done < width) continue;
      stages.push_back({width, done, (length - done) / width});
      initial.push_back(Identity(width));
      done += stages.back().steps * width;
    }
    const llvm::ArrayRef<int64_t> outer = llvm::ArrayRef(extents).drop_back();
    const Values totals = k_.ForEach(outer, initial, [&](const Position& loops, Values sums) {
      const Index row = codegen::Linearize(loops, outer) * length;
      for (auto [stage, sum] : llvm::zip_equal(stages, sums)) {
        sum = k_.For(stage.steps, {sum}, [&](const Index& step, const Values& partial) {
          return Values{Add(partial[0], Term(row + stage.start + (step * stage.width) +
                                             k_.indices().Lane(stage.width)))};
        })[0];
      }
      return sums;
    });
    mlir::Value total = AcrossLanes(totals[0]);
    for (const mlir::Value part : llvm::drop_begin(totals)) total = Add(total, AcrossLanes(part));
    return total;
  }

  // By halves, which is the same on every target and keeps NaN as `Combine` does.
  mlir::Value AcrossLanes(mlir::Value vector) {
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

  // The operand's element at a row-major offset among the reduced axes.
  mlir::Value Term(const Index& offset) {
    const Read read = codegen::ReadsOf(op_, position_, codegen::Delinearize(offset, extents_))[0];
    Read guarded = read;
    guarded.guards.insert(guarded.guards.begin(), guards_.begin(), guards_.end());
    const mlir::Value element = Convert(k_, elements_.Emit(guarded), dtype_, wide_);
    return read.guards.empty() ? element : Select(k_, k_.Hold(read.guards), element, Identity(1));
  }

  mlir::Value Add(mlir::Value a, mlir::Value b) { return Combine(k_, combiner_, wide_, a, b); }
  mlir::Value Identity(int lanes) {
    return k_.Constant(scalar::IdentityOf(combiner_.str(), wide_), lanes);
  }

  ElementEmitter& elements_;
  KernelBuilder& k_;
  mlir::Operation* op_;
  const Position& position_;
  const Guards& guards_;
  llvm::StringRef combiner_ = "add";
  Dims extents_ = codegen::InnerExtents(op_);
  DType dtype_ = ir::DTypeOf(op_->getResult(0));
  DType wide_ = AccumulatorType(dtype_);
};

}  // namespace

mlir::Value EmitReduction(ElementEmitter& elements, const Read& read) {
  if (auto op = read.tensor.getDefiningOp<ir::ArgReduceOp>())
    return EmitArgReduce(elements, op, read.position);
  return Reduction(elements, read).Emit();
}

}  // namespace sluice::cpu
