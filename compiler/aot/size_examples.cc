#include "compiler/aot/size_examples.h"

#include <algorithm>
#include <array>
#include <set>

namespace sluice::aot {
namespace {

// With more sizes than this, their combinations are too many to try.
constexpr int kMaxCombined = 5;
// An example is a start of 0, 1 or 2 for each size, with one of these added to some of them.
constexpr auto kSteps =
    std::to_array<int64_t>({0, 1, 2, 3, 9, 30, 62, 222, 509, 4099, 131101, 4194319});
constexpr int64_t kSmall = 32;
constexpr int64_t kHuge = 8192;

// Each way of choosing one of so many values for each size; or with many sizes, those in which at
// most one differs from the others.
std::vector<Dims> Choices(int sizes, int64_t values) {
  std::vector<Dims> all;
  for (int64_t usual = 0; sizes > kMaxCombined && usual < values; ++usual) {
    for (int64_t i = 0; i < sizes * values; ++i)
      all.emplace_back(sizes, usual)[i / values] = i % values;
  }
  if (!all.empty()) return all;
  all.emplace_back();
  for (int i = 0; i < sizes; ++i) {
    for (const Dims& start : std::exchange(all, {})) {
      for (int64_t value = 0; value < values; ++value) all.emplace_back(start).push_back(value);
    }
  }
  return all;
}

auto Oddness(const Dims& example) {
  const auto count = [&](int64_t least, int64_t most) {
    return std::ranges::count_if(example, [&](int64_t x) { return x >= least && x <= most; });
  };
  return std::tuple(count(kHuge, INT64_MAX) > 0, count(0, 0), count(2, kSmall - 1) > 0, count(1, 1),
                    example);
}

}  // namespace

std::vector<Dims> SizeExamples(int sizes) {
  std::set<Dims> all;
  const std::vector<Dims> subsets = Choices(sizes, 2);
  for (const Dims& start : sizes <= kMaxCombined
                               ? Choices(sizes, 3)
                               : std::vector{Dims(sizes, 0), Dims(sizes, 1), Dims(sizes, 2)}) {
    for (const Dims& chosen : subsets) {
      for (const int64_t step : kSteps) {
        Dims example = start;
        for (int i = 0; i < sizes; ++i) example[i] += chosen[i] * step;
        all.insert(std::move(example));
      }
    }
  }
  std::vector<Dims> examples(all.begin(), all.end());
  std::ranges::sort(examples, {}, Oddness);
  return examples;
}

}  // namespace sluice::aot
