#include "compiler/cpu/kernels/element_emitter.h"

#include "compiler/codegen/reductions.h"
#include "compiler/cpu/kernels/kernels.h"

namespace sluice::cpu {
namespace {

using codegen::Reduction;

constexpr int kMaxUnrolledEpilogueOps = 5;
// A window this small is written out, so that its guards are known or hoisted.
constexpr int64_t kMaxUnrolledTerms = 9;
// Vectors of totals that are kept, to hide the latency of combining.
constexpr int kTotalsInFlight = 4;
// An open row may well be short.
constexpr int kTotalsInFlightIfOpen = 2;
constexpr int64_t kMinVectorExtent = 4;

// Vectors of one width, and then a masked one.
mlir::Value TotalOfOpenRows(KernelBuilder& k, Reduction& reduction, const Sizes& extents) {
  const int width = k.target().Lanes(reduction.accumulator()) * kTotalsInFlightIfOpen;
  const Size length = extents.back();
  const Sizes outer(extents.begin(), extents.end() - 1);
  const auto add_row = [&](const Position& loops, const Values& before) {
    const Index row = codegen::Linearize(loops, outer) * length;
    const auto with = [&](const Values& sum, const Index& column) {
      return Values{reduction.Add(sum[0], reduction.Term(row + column))};
    };
    Values sum = reduction.Accumulate(
        {length / width}, before, [&](const Position& step, const Values& partial) {
          return with(partial, (step[0] * width) + k.indices().Lane(width));
        });
    if (Same(length % width, 0)) return sum;
    return k.ReplaceIf(k.Less(0, length % width), sum,
                       [&] { return with(sum, OpenTail(k, length, width)); });
  };
  return reduction.AcrossLanes(
      reduction.Accumulate(outer, {reduction.Identity(width)}, add_row)[0]);
}

// Wide vectors while they fit, then one register's worth at a time, then what is left. Each width
// has its own totals, which only meet at the end.
mlir::Value TotalByVectors(KernelBuilder& k, Reduction& reduction, const Sizes& extents) {
  if (!extents.back().is_constant()) return TotalOfOpenRows(k, reduction, extents);
  struct Stage {
    int width;
    int64_t start;
    int64_t steps;
  };
  std::vector<Stage> stages;
  Values initial;
  const int64_t length = extents.back();
  const int native = k.target().Lanes(reduction.accumulator());
  int64_t done = 0;
  for (const int width : {native * kTotalsInFlight, native, static_cast<int>(length % native)}) {
    if (width == 0 || length - done < width) continue;
    stages.push_back({width, done, (length - done) / width});
    initial.push_back(reduction.Identity(width));
    done += stages.back().steps * width;
  }
  const Sizes outer(extents.begin(), extents.end() - 1);
  const auto add_row = [&](const Position& loops, Values sums) {
    const Index row = codegen::Linearize(loops, outer) * length;
    for (size_t i = 0; i < stages.size(); ++i) {
      const Stage& stage = stages[i];
      sums[i] = reduction.Accumulate(
          {stage.steps}, {sums[i]}, [&](const Position& step, const Values& sum) {
            const Index first = row + stage.start + (step[0] * stage.width);
            return Values{
                reduction.Add(sum[0], reduction.Term(first + k.indices().Lane(stage.width)))};
          })[0];
    }
    return sums;
  };
  const Values totals = reduction.Accumulate(outer, initial, add_row, stages[0].steps);
  mlir::Value total = reduction.AcrossLanes(totals[0]);
  for (const mlir::Value part : llvm::drop_begin(totals))
    total = reduction.Add(total, reduction.AcrossLanes(part));
  return total;
}

}  // namespace

bool ElementEmitter::HasLongEpilogue() const {
  int ops = 0;
  for (mlir::Operation& op : fusion().getBody()->without_terminator()) {
    if (mlir::isa<ir::AddOp, ir::SubOp, ir::MulOp, ir::MaxOp, ir::MinOp, ir::CastOp>(op)) {
      ++ops;
    } else if (!ir::IsView(&op) && !ir::IsContraction(&op) && !mlir::isa<ir::ConstantOp>(op)) {
      return true;
    }
  }
  return ops > kMaxUnrolledEpilogueOps;
}

mlir::Value ElementEmitter::EmitReduction(const codegen::Read& read) {
  if (auto op = read.tensor.getDefiningOp<ir::ArgReduceOp>())
    return codegen::EmitArgReduce(*this, op, read);
  Reduction reduction(*this, read);
  const bool has_lanes = codegen::LanesOf(read.position) > 1;
  if (reduction.terms().is_constant() &&
      reduction.terms() <= (has_lanes ? kMaxUnrolledTerms : kMinVectorExtent))
    return reduction.Finish(reduction.WrittenOut());
  const codegen::LoopPlan plan = reduction.PlanLoops();
  const bool by_vectors =
      !has_lanes && plan.is_contiguous && Estimate(plan.extents.back()) >= kMinVectorExtent;
  return reduction.Finish(by_vectors ? TotalByVectors(k_, reduction, plan.extents)
                                     : reduction.InLoops(plan));
}

}  // namespace sluice::cpu
