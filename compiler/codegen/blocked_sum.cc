#include "compiler/codegen/blocked_sum.h"

#include "compiler/codegen/arithmetic.h"
#include "compiler/codegen/memory.h"

namespace sluice::codegen {
namespace {

using Values = KernelBuilder::Values;

// The most totals of blocks that are added one after another.
constexpr int64_t kFanIn = 32;
constexpr int64_t kUsualOpenCount = 2048;

class Nest {
 public:
  Nest(KernelBuilder& k, const BlockedSum& sum, const Sizes& extents)
      : k_(k), sum_(sum), extents_(extents) {}

  // The loops inside those whose indices are `outer`.
  Values Within(const Position& outer, const Values& totals) {
    if (outer.size() == extents_.size()) return sum_.step(outer, totals);
    const Size extent = extents_[outer.size()];
    return Range(outer, 0, extent, extent, totals);
  }

 private:
  // The iterations [first, last) of the next loop, which are at most `count`.
  Values Range(const Position& outer, const Index& first, const Index& last, Size count,
               const Values& totals) {
    const Size steps = Product(extents_.drop_front(outer.size() + 1));
    const bool shares_totals = AlwaysLess(steps, sum_.block + 1);
    int64_t span = shares_totals ? sum_.block / std::max<int64_t>(Estimate(steps), 1) : kFanIn;
    if (AlwaysLess(count, span + 1)) {
      return k_.For(first, last, extents_[outer.size()], totals,
                    [&](const Index& i, const Values& before) {
                      Position position = outer;
                      position.push_back(i);
                      return shares_totals ? Within(position, before)
                                           : Add(before, Within(position, ZerosLike(before)));
                    });
    }
    // An open count has room for usual lengths from the start, so that one program serves them all.
    while (!count.is_constant() && span * kFanIn < kUsualOpenCount) span *= kFanIn;
    while (span * kFanIn < count) span *= kFanIn;
    if (count.is_constant()) span = CeilDiv(count, CeilDiv(count, span));
    const Size blocks = CeilDiv(count, span);
    // Within an open range, blocks may lie past its end.
    const bool is_cut = !extents_[outer.size()].is_constant() && count.is_constant();
    const Index used = is_cut ? k_.Divide(k_.Max(last - first, 0) + (span - 1), span) : blocks;
    const bool spills =
        sum_.spill && outer.empty() && !count.is_constant() && totals == ZerosLike(totals);
    return k_.For(0, used, blocks, totals, [&](const Index& block, const Values& before) {
      const Index start = first + (block * span);
      const Values own = Range(outer, start, k_.Min(start + span, last), span, ZerosLike(before));
      return spills ? AddToSpilled(own, block, blocks) : Add(before, own);
    });
  }

  Values AddToSpilled(const Values& own, const Index& block, Size blocks) {
    const int lanes = KernelBuilder::LanesOf(own[0]);
    const auto place = [&](size_t i) { return (i * lanes) + k_.indices().Lane(lanes); };
    const Values totals = k_.ReplaceIf(k_.Less(0, block), own, [&] {
      return Add(own, llvm::map_to_vector(llvm::seq(own.size()), [&](size_t i) {
                   return Load(k_, sum_.spill, sum_.dtype, place(i));
                 }));
    });
    k_.If(k_.Less(block + 1, blocks), [&] {
      for (size_t i = 0; i < totals.size(); ++i)
        Store(k_, sum_.spill, sum_.dtype, place(i), totals[i]);
    });
    return totals;
  }

  Values ZerosLike(const Values& totals) {
    return llvm::map_to_vector(totals, [&](mlir::Value total) {
      return k_.Constant(Tensor::Zeros(sum_.dtype, {}), KernelBuilder::LanesOf(total));
    });
  }

  Values Add(Values totals, const Values& parts) {
    for (auto [total, part] : llvm::zip_equal(totals, parts))
      total = Combined(k_, Combine::kAdd, sum_.dtype, total, part);
    return totals;
  }

  KernelBuilder& k_;
  const BlockedSum& sum_;
  llvm::ArrayRef<Size> extents_;
};

}  // namespace

Values BlockedSum::Emit(KernelBuilder& k, const Sizes& extents, const Values& totals) const {
  // Integers add exactly, in any order.
  return IsFloat(dtype) ? Nest(k, *this, extents).Within({}, totals)
                        : k.ForEach(extents, totals, step);
}

}  // namespace sluice::codegen
