#include "compiler/cpu/kernels/winograd_fallback.h"

#include <cmath>

#include "compiler/codegen/blocked_sum.h"
#include "compiler/cpu/kernels/tiling.h"
#include "mlir/Dialect/Math/IR/Math.h"

namespace sluice::cpu {
namespace {

mlir::Value Not(KernelBuilder& k, mlir::Value a) { return IsEqual(k, kBool, a, k.Constant(false)); }

}  // namespace

WinogradFallback::WinogradFallback(ElementEmitter& elements, ir::WinogradOutputOp op, int lanes)
    : elements_(elements),
      k_(elements.builder()),
      op_(op),
      lanes_(lanes),
      depth_(ir::SizesOf(op.getFilter())) {
  depth_.pop_back();
  // In the gradient of a filter, the part of the input channels is played by the batch.
  if (op.getToFilter()) std::ranges::rotate(depth_, depth_.end() - 1);
  filter_counts_ = EmitFilterCounts();
}

Position WinogradFallback::TapAt(const Position& loops, const Index& channel) const {
  if (ir::WinogradOutputOp(op_).getToFilter()) return {loops[1], loops[2], loops[0], channel};
  return {loops[0], loops[1], loops[2], channel};
}

// Whether it has only integers, and not only zeros. As a rule the first vector settles that.
mlir::Value WinogradFallback::EmitFilterCounts() {
  const int64_t channels = ir::SizeAt(op_, -1);
  const int64_t vectors = llvm::divideCeilSigned(channels, lanes_);
  const Size count = ir::Product(depth_) * vectors;
  const Values start = {k_.Evaluate(0), k_.Constant(true), k_.Constant(false)};
  const Values found = k_.DoWhile(start, [&](const Values& state) {
    const Index i = k_.Bind(state[0], 0, count - 1);
    const Index channel =
        k_.Min(i % vectors * lanes_, channels - lanes_) + k_.indices().Lane(lanes_);
    const mlir::Value taps =
        elements_.Emit(op_.getFilter(), TapAt(codegen::Delinearize(i / vectors, depth_), channel));
    const auto differ_from = [&](mlir::Value other) {
      return InAnyLane(k_, Not(k_, IsEqual(k_, kF32, taps, other)));
    };
    const mlir::Value are_integers = Not(k_, differ_from(mlir::math::FloorOp::create(k_, taps)));
    return std::pair(
        And(k_, are_integers, k_.Less(i + 1, count)),
        Values{k_.Evaluate(i + 1), are_integers, Or(k_, state[2], differ_from(k_.Constant(0.0F)))});
  });
  return And(k_, found[1], found[2]);
}

Values WinogradFallback::Checked(const Values& row, const Position& first, mlir::Value floor) {
  const Size width = ir::SizeAt(op_, 2);
  const auto magnitude = [&](int64_t x) -> mlir::Value {
    const mlir::Value own = mlir::math::AbsFOp::create(k_, row[x]);
    if (AlwaysLess((first[2] + x).high(), width)) return own;
    return Select(k_, k_.Less(first[2] + x, width), own, k_.Constant(INFINITY));
  };
  const auto stands_out = [&](mlir::Value size) {
    return InAnyLane(k_, IsLess(k_, kF32, floor, size));
  };
  // Nearly always, one channel stands out in the whole row, which is quick to see.
  mlir::Value least = magnitude(0);
  for (int64_t x = 1; x < std::ssize(row); ++x) {
    const mlir::Value next = magnitude(x);
    least = Select(k_, IsLess(k_, kF32, next, least), next, least);
  }
  return k_.ReplaceIf(Or(k_, filter_counts_, Not(k_, stands_out(least))), row, [&] {
    mlir::Value each_stands_out = k_.Constant(true);
    for (int64_t x = 0; x < std::ssize(row); ++x)
      each_stands_out = And(k_, each_stands_out, stands_out(magnitude(x)));
    const mlir::Value is_accurate =
        Or(k_, each_stands_out, IsEqual(k_, kF32, floor, k_.Constant(0.0F)));
    return k_.ReplaceIf(Or(k_, filter_counts_, Not(k_, is_accurate)), row,
                        [&] { return EmitDirect(std::ssize(row), first); });
  });
}

Values WinogradFallback::EmitDirect(int64_t pixels, const Position& first) {
  // Bound again, so that none of this is hoisted out of the branch.
  const auto here = [&](const Index& index) {
    return index.is_constant() ? index : k_.Bind(k_.Evaluate(index), index.low(), index.high());
  };
  const Index lane = k_.indices().Lane(lanes_);
  const Position at = {here(first[0]), here(first[1]), here(first[2]),
                       here(first[3] - lane) + lane};
  const auto step = [&](const Position& loops, Values sums) {
    const Position tap = TapAt(loops, at[3]);
    const mlir::Value weights = elements_.Emit(op_.getFilter(), tap);
    for (int64_t x = 0; x < pixels; ++x) {
      const mlir::Value input =
          elements_.Emit(op_.getImages(), {at[0], at[1] + tap[0], at[2] + x + tap[1], tap[2]});
      sums[x] = MultiplyAdd(k_, kF32, input, weights, sums[x]);
    }
    return sums;
  };
  return codegen::BlockedSum{kF32, kProductsPerBlock, step}.Emit(
      k_, depth_, Values(pixels, k_.Constant(0.0F, lanes_)));
}

}  // namespace sluice::cpu
