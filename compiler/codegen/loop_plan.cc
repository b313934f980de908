#include "compiler/codegen/loop_plan.h"

#include <set>

namespace sluice::codegen {
namespace {

// A shorter reduction does not fill enough of a vector to choose its direction.
constexpr int64_t kLongReduction = 8;

// A dry run of the code generator: every address and guard that one iteration evaluates.
class Trial {
 public:
  Trial(IndexContext& context, Sizes extents, const Sizes& dims,
        const std::function<std::vector<Read>(const Position&)>& reads)
      : context_(&context), extents_(std::move(extents)), loops_(context.Variables(extents_)) {
    for (const Read& read : reads(Delinearize(Linearize(loops_, extents_), dims)))
      Follow(read, nullptr);
  }

  const Sizes& extents() const { return extents_; }
  size_t divisions() const { return divisions_.size(); }

  // The extents with one loop split where that takes its index out of a division, if there is one.
  std::optional<Sizes> Split() const {
    for (const Term* division : divisions_) {
      for (size_t loop = 0; loop < loops_.size(); ++loop) {
        const Size coefficient = division->dividend.CoefficientOf(loops_[loop].AsTerm());
        const Size inner = division->divisor / CommonFactor(coefficient, division->divisor);
        if (Same(inner, 1) || Same(inner, extents_[loop]) || !ExactQuotient(extents_[loop], inner))
          continue;
        Sizes split = extents_;
        split[loop] /= inner;
        split.insert(split.begin() + static_cast<int64_t>(loop) + 1, inner);
        return split;
      }
    }
    return std::nullopt;
  }

  LoopPlan Plan() const {
    LoopPlan plan = {.extents = extents_};
    for (const auto& [address, reduction_index] : addresses_) {
      if (IsUnitOrFixed(address, loops_.back().AsTerm())) continue;
      plan.is_contiguous = false;
      plan.leave_lanes_to_reductions |=
          reduction_index != nullptr && MovesInRuns(address, reduction_index);
    }
    for (size_t loop = 0; !plan.is_contiguous && loop + 1 < loops_.size(); ++loop) {
      const Term* index = loops_[loop].AsTerm();
      const auto suits = [&](const auto& read) {
        return IsUnitOrFixed(read.first, index) &&
               (IsUnitOrFixed(read.first, loops_.back().AsTerm()) || read.first.Uses(index));
      };
      if (index != nullptr && std::ranges::all_of(addresses_, suits)) plan.contiguous_loop = loop;
    }
    return plan;
  }

 private:
  static bool IsUnitOrFixed(const Index& address, const Term* loop) {
    return loop == nullptr || !address.Uses(loop) || !(address - Index(loop)).Uses(loop);
  }

  // Whether it moves by one element with the index, at least for long runs.
  static bool MovesInRuns(const Index& address, const Term* index) {
    return std::ranges::any_of(address.parts(), [&](const Index::Part& part) {
      const Term& term = *part.term;
      return Same(part.coefficient, 1) &&
             (&term == index ||
              (term.kind == Term::kRemainder && Estimate(term.divisor) >= kLongReduction &&
               Same(term.dividend.CoefficientOf(index), 1)));
    });
  }

  // `reduction_index` is the last index of the long reduction that this read is in, if any.
  void Follow(const Read& read, const Term* reduction_index) {
    if (!seen_.emplace(read.tensor.getAsOpaquePointer(), read.position).second) return;
    for (const Guard& guard : read.guards) CollectDivisions(guard.index);
    mlir::Operation* op = read.tensor.getDefiningOp();
    if (op == nullptr || ir::IsPositional(op)) {
      addresses_.emplace_back(read.offset(), reduction_index);
      CollectDivisions(addresses_.back().first);
      return;
    }
    const Sizes extents = InnerExtents(op);
    const Position inner = context_->Variables(extents);
    if (ir::IsReduction(op)) {
      const auto last = llvm::find_if(llvm::reverse(inner), std::not_fn(&Index::is_constant));
      reduction_index = Estimate(Product(extents)) >= kLongReduction ? last->AsTerm() : nullptr;
    }
    for (const Read& operand : ReadsOf(op, read.position, inner)) Follow(operand, reduction_index);
  }

  void CollectDivisions(const Index& index) {
    for (const Index::Part& part : index.parts()) {
      if (part.term->is_division() && divisions_.insert(part.term))
        CollectDivisions(part.term->dividend);
    }
  }

  IndexContext* context_;
  Sizes extents_;
  Position loops_;
  std::set<std::pair<const void*, Position>> seen_;
  std::vector<std::pair<Index, const Term*>> addresses_;
  llvm::SetVector<const Term*> divisions_;
};

}  // namespace

LoopPlan PlanLoops(IndexContext& context, const Sizes& dims,
                   const std::function<std::vector<Read>(const Position&)>& reads,
                   Size fixed_rows) {
  Sizes extents = dims;
  std::erase_if(extents, [](Size extent) { return Same(extent, 1); });
  if (extents.empty()) extents = {1};
  Trial best(context, extents, dims, reads);
  while (std::optional<Sizes> split = best.Split()) best = Trial(context, *split, dims, reads);

  for (size_t loop = best.extents().size() - 1; loop > 0; --loop) {
    Sizes joined = best.extents();
    if (Same(Product(std::span<const Size>(joined).first(loop)), fixed_rows)) continue;
    joined[loop - 1] *= joined[loop];
    joined.erase(joined.begin() + static_cast<int64_t>(loop));
    if (Trial trial(context, joined, dims, reads); trial.divisions() <= best.divisions())
      best = std::move(trial);
  }
  return best.Plan();
}

LoopPlan PlanLoops(IndexContext& context, mlir::ValueRange tensors, Size fixed_rows) {
  const auto reads = [&](const Position& position) {
    std::vector<Read> all;
    for (const mlir::Value tensor : tensors) all.push_back({tensor, position});
    return all;
  };
  return PlanLoops(context, ir::SizesOf(tensors[0]), reads, fixed_rows);
}

}  // namespace sluice::codegen
