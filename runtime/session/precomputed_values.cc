#include "runtime/session/precomputed_values.h"

#include <algorithm>
#include <ranges>

namespace sluice {

void PrecomputedValues::Provide(const Program& program, Share& share) {
  if (program.precomputed.empty()) return;
  const std::scoped_lock lock(mutex_);
  std::erase_if(by_recipe_, [](const auto& entry) { return entry.second.expired(); });
  for (const Program::Precomputed& precomputed : program.precomputed) {
    std::weak_ptr<Value>& known = by_recipe_[precomputed.recipe];
    std::shared_ptr<Value>& value = share.values_.emplace_back(known.lock());
    if (value == nullptr)
      known = value = std::make_shared<Value>(Value{
          executor_.Allocate(precomputed.type), std::vector<uint64_t>(precomputed.sources.size())});
  }
  share.versions_.resize(program.variables.size());
}

void PrecomputedValues::Refresh(const Program& program, Share& share,
                                std::span<VariableState* const> variables,
                                Executor::SlotAddresses slots) {
  if (!program.precomputation) return;
  const auto may_be_stale = [&] {
    const auto has_changed = [&](size_t i) {
      return !program.variables[i].is_written && share.versions_[i] != variables[i]->version();
    };
    return !share.is_made_ ||
           std::ranges::any_of(std::views::iota(size_t{0}, variables.size()), has_changed);
  };
  if (const std::shared_lock lock(share.mutex_); !may_be_stale()) return;
  const std::scoped_lock lock(share.mutex_);
  if (!may_be_stale()) return;
  Precompute(program, share, variables, slots);
  share.is_made_ = true;
  for (size_t i = 0; i < variables.size(); ++i) share.versions_[i] = variables[i]->version();
}

void PrecomputedValues::Precompute(const Program& program, Share& share,
                                   std::span<VariableState* const> variables,
                                   Executor::SlotAddresses slots) {
  const auto version_of = [&](int position) { return variables[position]->version(); };
  const auto is_fresh = [&](size_t i) {
    const Value& value = *share.values_[i];
    return value.is_made &&
           std::ranges::equal(value.versions, program.precomputed[i].sources, {}, {}, version_of);
  };
  const size_t count = share.values_.size();
  const std::scoped_lock lock(mutex_);
  if (std::ranges::all_of(std::views::iota(size_t{0}, count), is_fresh)) return;

  // The precomputation writes every value, and another program may be reading those that are fresh.
  std::map<size_t, std::shared_ptr<void>> discarded;
  const size_t first_slot = program.precomputation.value().outputs.front();
  for (size_t i = 0; i < count; ++i) {
    if (is_fresh(i) && share.values_[i].use_count() > 1) {
      discarded[first_slot + i] = executor_.Allocate(program.precomputed[i].type);
    } else {
      share.values_[i]->is_made = false;
    }
  }
  executor_.Run(program.precomputation.value(), [&](size_t slot) {
    const auto elsewhere = discarded.find(slot);
    return elsewhere != discarded.end() ? elsewhere->second.get() : slots(slot);
  });
  for (size_t i = 0; i < count; ++i) {
    std::ranges::transform(program.precomputed[i].sources, share.values_[i]->versions.begin(),
                           version_of);
    share.values_[i]->is_made = true;
  }
}

}  // namespace sluice
