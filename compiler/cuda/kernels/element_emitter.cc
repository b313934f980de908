#include "compiler/cuda/kernels/element_emitter.h"

#include "compiler/codegen/arithmetic.h"
#include "compiler/codegen/memory.h"

namespace sluice::cuda {
namespace {

using codegen::Read;

// A window this small is written out, so that its loads are all in flight together.
constexpr int64_t kMaxUnrolledTerms = 9;
constexpr int kMaxLanes = 8;
// With more code than this for each element, several at once would run out of registers.
constexpr size_t kMaxOpsOnVectors = 160;

bool DependsOnlyOn(const Index& index, const codegen::Term* variable) {
  return std::ranges::all_of(index.parts(), [&](const Index::Part& part) {
    return part.term->is_division() ? DependsOnlyOn(part.term->dividend, variable)
                                    : part.term == variable;
  });
}

}  // namespace

int VectorWidth(ir::FusionOp fusion) {
  if (fusion.getBody()->getOperations().size() > kMaxOpsOnVectors) return 1;
  std::pair<int64_t, int> largest = {0, 1};  // Its elements, and the bytes of one.
  for (const mlir::Value tensor :
       llvm::concat<mlir::Value>(fusion.getInputs(), mlir::ValueRange(fusion.getResults())))
    largest = std::max(largest, {Estimate(ir::TotalSize(tensor)), SizeOf(ir::DTypeOf(tensor))});
  return std::min(kMaxAccessBytes / largest.second, kMaxLanes);
}

mlir::Value ElementEmitter::EmitReduction(const Read& read) {
  const bool is_shared = IsSameForTeam(read);
  if (auto op = read.tensor.getDefiningOp<ir::ArgReduceOp>())
    return is_shared ? FindAsTeam(op, read) : codegen::EmitArgReduce(*this, op, read);
  codegen::Reduction reduction(*this, read);
  if (reduction.terms().is_constant() && reduction.terms() <= (is_shared ? 2 : kMaxUnrolledTerms))
    return reduction.Finish(reduction.WrittenOut());
  return reduction.Finish(is_shared ? SumAsTeam(reduction)
                                    : reduction.InLoops(reduction.PlanLoops()));
}

bool ElementEmitter::IsSameForTeam(const Read& read) const {
  if (!team_ || !Same(ir::TotalSize(read.tensor), team_->rows) || !read.guards.empty())
    return false;
  return std::ranges::all_of(
      read.position, [&](const Index& index) { return DependsOnlyOn(index, team_->row.AsTerm()); });
}

mlir::Value ElementEmitter::SumAsTeam(codegen::Reduction& reduction) {
  const codegen::LoopPlan plan = reduction.PlanLoops();
  int width = plan.is_contiguous
                  ? static_cast<int>(CommonFactor(VectorWidth(fusion()), plan.extents.back()))
                  : 1;
  while (width > 1 && Assumed(reduction.terms()) / width < team_.value().size) width /= 2;
  const auto add = [&](const Values& a, const Values& b) {
    return Values{reduction.Add(a[0], b[0])};
  };
  const auto part = [&](const Index& i) {
    return Values{k_.Splat(reduction.Term((i * width) + k_.indices().Lane(width)), width)};
  };
  const Values share =
      JoinShare(reduction.terms() / width, {reduction.Identity(width)}, part, add, &reduction);
  return JoinMembers({reduction.AcrossLanes(share[0])}, {reduction.accumulator()}, add)[0];
}

mlir::Value ElementEmitter::FindAsTeam(ir::ArgReduceOp op, const Read& read) {
  const auto candidate = [&](const Index& i) -> Values {
    return {Emit(codegen::ReadsOf(op, read.position, {i})[0]), k_.Evaluate(i)};
  };
  // Of equals, the one that comes first.
  const auto better = [&](const Values& a, const Values& b) -> Values {
    const mlir::Value b_is_first = IsLess(k_, kI64, b[1], a[1]);
    const mlir::Value if_tied =
        Select(k_, Displaces(k_, op, a[0], b[0]), k_.Constant(false), b_is_first);
    const mlir::Value b_wins =
        Select(k_, Displaces(k_, op, b[0], a[0]), k_.Constant(true), if_tied);
    return {Select(k_, b_wins, b[0], a[0]), Select(k_, b_wins, b[1], a[1])};
  };
  const Values share = JoinShare(codegen::InnerExtents(op)[0], candidate(0), candidate, better);
  return JoinMembers(share, {ir::DTypeOf(op.getInput()), kI64}, better)[1];
}

KernelBuilder::Values ElementEmitter::JoinShare(Size count, const Values& start, Part part,
                                                Join join, codegen::Reduction* reduction) {
  const auto& [rows, size, stride, row, member] = team_.value();
  const Size whole = count / size;
  const auto take = [&](const Position& step, const Values& sum) {
    return join(sum, part((step[0] * team_->size) + team_->member));
  };
  Values total = reduction != nullptr ? reduction->Accumulate({whole}, start, take)
                                      : k_.ForEach({whole}, start, take);
  if (Same(count % size, 0)) return total;
  // A member that has no last part reads another's, and ignores it.
  const Index last = member + (whole * size);
  const Values with_last = join(total, part(k_.Min(last, count - 1)));
  for (auto [sum, longer] : llvm::zip_equal(total, with_last))
    sum = Select(k_, k_.Less(last, count), longer, sum);
  return total;
}

KernelBuilder::Values ElementEmitter::JoinMembers(Values own, llvm::ArrayRef<DType> dtypes,
                                                  Join join) {
  const int64_t stride = team_.value().stride;
  const int64_t span = stride * team_.value().size;
  for (int64_t mask = stride; mask < std::min(span, kWarpSize); mask *= 2) {
    const auto other =
        llvm::map_to_vector(own, [&](mlir::Value value) { return k_.Exchange(value, mask); });
    own = join(own, other);
  }
  if (span <= kWarpSize || span == stride) return own;

  // Each value has eight bytes for each thread, whatever its type.
  constexpr int kSlotBytes = 8;
  const int64_t threads = k_.threads();
  const mlir::Value shared = k_.Shared(std::ssize(own) * threads * kSlotBytes);
  const auto slot = [&](int64_t value, const Index& thread) {
    return thread + (value * threads * kSlotBytes / SizeOf(dtypes[value]));
  };
  k_.Barrier();
  for (int64_t i = 0; i < std::ssize(own); ++i)
    Store(k_, shared, dtypes[i], slot(i, k_.thread()), own[i]);
  k_.Barrier();
  const int64_t step = std::max(stride, kWarpSize);
  const Index first = (k_.thread() / span * span) + (k_.thread() % stride);
  Values total;
  for (int64_t offset = 0; offset < span; offset += step) {
    Values part;
    for (int64_t i = 0; i < std::ssize(own); ++i)
      part.push_back(Load(k_, shared, dtypes[i], slot(i, first + offset)));
    total = total.empty() ? part : join(total, part);
  }
  return total;
}

}  // namespace sluice::cuda
