#include "compiler/cuda/kernels/tiling.h"

namespace sluice::cuda {
namespace {

constexpr auto kTilings = std::to_array<Tiling>(
    {{16, 16, 16, 16, 4}, {32, 32, 16, 32, 4}, {64, 32, 32, 32, 2}, {64, 64, 32, 32, 1}});
constexpr int64_t kMultiprocessors = 132;
constexpr int64_t kMaxSplits = 64;

// In microseconds, as fitted to an H100. A step waits for memory, and a multiprocessor's blocks
// then share its bandwidth and its arithmetic.
double TimeOf(const Tiling& tiling, int64_t blocks, int64_t steps, bool has_tensor_cores) {
  const auto loaded = static_cast<double>((tiling.rows + tiling.columns) * tiling.slices);
  const auto sums = static_cast<double>(tiling.rows * tiling.columns * tiling.slices);
  const double step = (2.1e-3 * loaded) + ((has_tensor_cores ? 2.2e-5 : 1.4e-4) * sums);
  const auto turns = static_cast<double>(llvm::divideCeilSigned(blocks, kMultiprocessors));
  return (static_cast<double>(steps) * (0.33 + (turns * step))) + (turns * 1.6e-4 * sums) +
         (tiling.splits > 1 ? 2.5 : 0);
}

}  // namespace

Tiling ChooseTiling(const ProductSizes& sizes) {
  Tiling best = kTilings.back();
  double least = INFINITY;
  for (Tiling tiling : kTilings) {
    const int64_t blocks = sizes.batch * llvm::divideCeilSigned(sizes.rows, tiling.rows) *
                           llvm::divideCeilSigned(sizes.columns, tiling.columns);
    const int64_t step = Tiling::kSliceBytes / SizeOf(sizes.dtype) * tiling.slices;
    const int64_t most =
        sizes.may_split ? std::clamp<int64_t>(2 * kMultiprocessors / blocks, 1, kMaxSplits) : 1;
    for (tiling.splits = 1; tiling.splits <= most; ++tiling.splits) {
      if (tiling.splits > 1 && sizes.depth % (tiling.splits * step) != 0) continue;
      const double time =
          TimeOf(tiling, blocks * tiling.splits,
                 llvm::divideCeilSigned(sizes.depth / tiling.splits, step), sizes.has_tensor_cores);
      if (time >= least) continue;
      least = time;
      best = tiling;
    }
  }
  return best;
}

}  // namespace sluice::cuda
