#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "core/tensor.h"

namespace sluice {

// Folded and packed weights, kept while any program uses them, so that the plans for different
// batch sizes hold one copy.
class WeightCache {
 public:
  // A hash of the computation, in which large inputs are known by their address.
  using Key = std::array<uint8_t, 16>;

  std::optional<Tensor> Find(const Key& key) const;
  // `inputs` are held too, so that no other tensor can take their addresses.
  void Add(const Key& key, Tensor weight, std::vector<Tensor> inputs);
  void DropUnused();

 private:
  struct Entry {
    Tensor weight;
    std::vector<Tensor> inputs;
  };

  mutable std::mutex mutex_;
  std::map<Key, Entry> entries_;
};

}  // namespace sluice
