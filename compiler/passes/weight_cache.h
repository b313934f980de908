#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "core/tensor.h"

namespace sluice {

// Folded and packed weights, kept while any program uses them, so that the plans for different
// batch sizes hold one copy.
class WeightCache {
 public:
  // A hash of the computation, in which large inputs are known by their id or their address.
  using Key = std::array<uint8_t, 16>;

  std::optional<Tensor> Find(const Key& key) const;
  // Gives the tensor to use from now on: it is only to be read, and the entry lasts while a copy of
  // it does. So long, `inputs` are held too, so that no other tensor can take their addresses.
  Tensor Add(const Key& key, Tensor weight, std::vector<Tensor> inputs);

 private:
  struct Entry {
    Tensor weight;
    std::vector<Tensor> inputs;
  };

  static Tensor Keeping(const std::shared_ptr<const Entry>& entry);

  mutable std::mutex mutex_;
  std::map<Key, std::weak_ptr<const Entry>> entries_;
  size_t entries_after_sweep_ = 0;
};

}  // namespace sluice
