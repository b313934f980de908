#include "compiler/passes/open_buffers.h"

#include <algorithm>
#include <cmath>

namespace sluice::ir {
namespace {

// What a family's first tensor takes. With so many divisors, the others' shares are mostly whole,
// and so fill one another's holes exactly.
constexpr double kUnitsOfFirst = 4096 * 9 * 5 * 7;
// An arena of a million such tensors does not overflow.
constexpr double kMostUnits = 0x1p42;

}  // namespace

int64_t OpenBuffers::Allocate(Size bytes) {
  if (!may_overlap_) return AllocateWhole(bytes);
  const auto [family, units] = FamilyOf(bytes);
  const int64_t start = family.arena.Allocate(units);
  Sizes& known = family.tensors[{start, start + units}];
  if (std::ranges::none_of(known, [&](Size other) { return Same(other, bytes); }))
    known.push_back(bytes);
  const auto [entry, is_new] = family.numbers.try_emplace(start, starts_.size());
  if (is_new) starts_.push_back(start);
  return entry->second;
}

void OpenBuffers::Free(int64_t number, Size bytes) {
  if (!may_overlap_) return free_.push_back(number);
  const auto [family, units] = FamilyOf(bytes);
  family.arena.Free(starts_[number], units);
}

// The one that was freed last is likely cached. One of the very size wastes least.
int64_t OpenBuffers::AllocateWhole(Size bytes) {
  const auto latest = [&](const auto& suits) {
    return std::find_if(free_.rbegin(), free_.rend(),
                        [&](int64_t number) { return suits(whole_[number]); });
  };
  auto fit = latest([&](Size size) { return Same(size, bytes); });
  if (fit == free_.rend()) fit = latest([&](Size size) { return AlwaysLess(bytes - 1, size); });
  if (fit == free_.rend()) {
    whole_.push_back(bytes);
    return std::ssize(whole_) - 1;
  }
  const int64_t number = *fit;
  free_.erase(std::next(fit).base());
  return number;
}

std::pair<OpenBuffers::Family&, int64_t> OpenBuffers::FamilyOf(Size bytes) {
  const symbolic::Growth growth = symbolic::SizeSpace::GrowthOf(bytes);
  Family& family = families_[growth.rates];
  if (family.unit == 0) family.unit = growth.magnitude / kUnitsOfFirst;
  return {family, std::llround(std::clamp(growth.magnitude / family.unit, 1.0, kMostUnits))};
}

OpenBuffers::Plan OpenBuffers::Finish() const {
  Plan plan = {.layout = {.bytes = whole_}};
  for (int64_t number = 0; number < std::ssize(whole_); ++number) plan.places[number] = number;
  for (const auto& [rates, family] : families_) {
    for (const auto& [start, number] : family.numbers)
      plan.places.emplace(number, std::ssize(plan.places));
    const auto place_from = [&](int64_t offset) {
      const auto next = family.numbers.lower_bound(offset);
      return next == family.numbers.end() ? std::ssize(plan.places) : plan.places.at(next->second);
    };
    for (const auto& [range, sizes] : family.tensors) {
      for (const Size bytes : sizes) {
        plan.layout.bytes.push_back(bytes);
        plan.layout.firsts.push_back(place_from(range.first));
        plan.layout.ends.push_back(place_from(range.second));
      }
    }
  }
  return plan;
}

}  // namespace sluice::ir
