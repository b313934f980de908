#include "compiler/passes/weight_cache.h"

#include "core/weight.h"

namespace sluice {

Tensor WeightCache::Keeping(const std::shared_ptr<const Entry>& entry) {
  return Tensor::Over({entry, const_cast<std::byte*>(entry->weight.bytes().data())},
                      entry->weight.dtype(), entry->weight.dims());
}

std::optional<Tensor> WeightCache::Find(const Key& key) const {
  const std::scoped_lock lock(mutex_);
  const auto found = entries_.find(key);
  const auto entry = found != entries_.end() ? found->second.lock() : nullptr;
  return entry ? std::optional(Keeping(entry)) : std::nullopt;
}

Tensor WeightCache::Add(const Key& key, Tensor weight, std::vector<Tensor> inputs) {
  std::erase_if(inputs, [](const Tensor& input) { return input.source<Weight>() != nullptr; });
  const std::scoped_lock lock(mutex_);
  if (entries_.size() > 2 * entries_after_sweep_) {
    std::erase_if(entries_, [](const auto& entry) { return entry.second.expired(); });
    entries_after_sweep_ = entries_.size();
  }
  std::shared_ptr<const Entry> entry = entries_[key].lock();
  if (!entry) entries_[key] = entry = std::make_shared<Entry>(std::move(weight), std::move(inputs));
  return Keeping(entry);
}

}  // namespace sluice
