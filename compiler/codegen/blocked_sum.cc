#include "compiler/codegen/blocked_sum.h"

#include "compiler/codegen/arithmetic.h"

namespace sluice::codegen {
namespace {

using Values = KernelBuilder::Values;

// The most totals of blocks that are added one after another.
constexpr int64_t kFanIn = 32;

class Nest {
 public:
  Nest(KernelBuilder& k, const BlockedSum& sum, llvm::ArrayRef<int64_t> extents)
      : k_(k), sum_(sum), extents_(extents) {}

  // The loops inside those whose indices are `outer`.
  Values Within(const Position& outer, const Values& totals) {
    if (outer.size() == extents_.size()) return sum_.step(outer, totals);
    const int64_t extent = extents_[outer.size()];
    return Range(outer, 0, extent, extent, totals);
  }

 private:
  // The iterations [first, last) of the next loop, which are at most `count`.
  Values Range(const Position& outer, const Index& first, const Index& last, int64_t count,
               const Values& totals) {
    const int64_t steps = ir::Product(extents_.drop_front(outer.size() + 1));
    const bool shares_totals = steps <= sum_.block;
    int64_t span = shares_totals ? sum_.block / std::max<int64_t>(steps, 1) : kFanIn;
    if (count <= span) {
      return k_.For(first, last, extents_[outer.size()], totals,
                    [&](const Index& i, const Values& before) {
                      Position position = outer;
                      position.push_back(i);
                      return shares_totals ? Within(position, before)
                                           : Add(before, Within(position, ZerosLike(before)));
                    });
    }
    while (span * kFanIn < count) span *= kFanIn;
    const int64_t blocks = llvm::divideCeilSigned(count, span);
    span = llvm::divideCeilSigned(count, blocks);
    return k_.For(blocks, totals, [&](const Index& block, const Values& before) {
      const Index start = first + (block * span);
      return Add(before, Range(outer, start, k_.Min(start + span, last), span, ZerosLike(before)));
    });
  }

  Values ZerosLike(const Values& totals) {
    return llvm::map_to_vector(totals, [&](mlir::Value total) {
      return k_.Constant(Tensor::Zeros(sum_.dtype, {}), KernelBuilder::LanesOf(total));
    });
  }

  Values Add(Values totals, const Values& parts) {
    for (auto [total, part] : llvm::zip_equal(totals, parts))
      total = Combine(k_, "add", sum_.dtype, total, part);
    return totals;
  }

  KernelBuilder& k_;
  const BlockedSum& sum_;
  llvm::ArrayRef<int64_t> extents_;
};

}  // namespace

Values BlockedSum::Emit(KernelBuilder& k, llvm::ArrayRef<int64_t> extents,
                        const Values& totals) const {
  // Integers add exactly, in any order.
  return IsFloat(dtype) ? Nest(k, *this, extents).Within({}, totals)
                        : k.ForEach(extents, totals, step);
}

}  // namespace sluice::codegen
