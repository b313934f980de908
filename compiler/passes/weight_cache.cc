#include "compiler/passes/weight_cache.h"

#include <algorithm>

namespace sluice {

std::optional<Tensor> WeightCache::Find(const Key& key) const {
  const std::scoped_lock lock(mutex_);
  const auto entry = entries_.find(key);
  return entry != entries_.end() ? std::optional(entry->second.weight) : std::nullopt;
}

void WeightCache::Add(const Key& key, Tensor weight, std::vector<Tensor> inputs) {
  // A weight that is only a reshaped input costs nothing to make, and would never look unused.
  const auto is_weight = [&](const Tensor& input) {
    return input.bytes().data() == weight.bytes().data();
  };
  if (std::ranges::any_of(inputs, is_weight)) return;
  const std::scoped_lock lock(mutex_);
  entries_.emplace(key, Entry{std::move(weight), std::move(inputs)});
}

void WeightCache::DropUnused() {
  const std::scoped_lock lock(mutex_);
  std::erase_if(entries_, [](const auto& entry) { return !entry.second.weight.is_shared(); });
}

}  // namespace sluice
