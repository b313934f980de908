// The hash tables to use. Abseil's own are left broken if they cannot allocate as they grow, and a
// run that exhausts memory must end in a status.

#pragma once

#include <cstdint>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "absl/hash/hash.h"

namespace sluice {

template <typename Key>
struct KeyHash : absl::Hash<Key> {};

// Addresses are not mixed, so a walk along a large graph moves along the buckets too.
template <typename T>
struct KeyHash<T*> : std::hash<T*> {};

template <typename T>
struct KeyHash<std::pair<T*, int>> {
  size_t operator()(const std::pair<T*, int>& key) const noexcept {
    return reinterpret_cast<uintptr_t>(key.first) + key.second;
  }
};

template <typename Key, typename Mapped>
using HashMap = std::unordered_map<Key, Mapped, KeyHash<Key>>;

template <typename Key>
using HashSet = std::unordered_set<Key, KeyHash<Key>>;

}  // namespace sluice
