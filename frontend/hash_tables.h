// Abseil's flat tables, made to survive `std::bad_alloc`. Abseil takes a new capacity before it
// allocates, and is left broken if that throws. These never let it grow: they move to a larger one.

#pragma once

#include <algorithm>
#include <initializer_list>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"

namespace sluice {

// Adding a key invalidates references and iterators.
template <typename Table>
class HashTable {
 public:
  using Key = Table::key_type;
  using Entry = Table::value_type;

  HashTable() = default;
  template <typename Iterator>
  HashTable(Iterator first, Iterator last) {
    insert(first, last);
  }
  HashTable(std::initializer_list<Entry> entries) : HashTable(entries.begin(), entries.end()) {}
  HashTable(const HashTable& other) : HashTable(other.begin(), other.end()) {}
  HashTable(HashTable&&) noexcept = default;
  HashTable& operator=(HashTable other) noexcept {
    table_.swap(other.table_);
    return *this;
  }
  ~HashTable() = default;

  auto begin() { return table_.begin(); }
  auto begin() const { return table_.begin(); }
  auto end() { return table_.end(); }
  auto end() const { return table_.end(); }
  size_t size() const { return table_.size(); }
  bool empty() const { return table_.empty(); }

  bool contains(const Key& key) const { return table_.contains(key); }
  auto find(const Key& key) { return table_.find(key); }
  auto find(const Key& key) const { return table_.find(key); }
  auto& at(const Key& key) { return table_.at(key); }
  const auto& at(const Key& key) const { return table_.at(key); }

  auto insert(const Entry& entry) { return WithRoomFor(KeyOfEntry(entry)).insert(entry); }
  template <typename Iterator>
  void insert(Iterator first, Iterator last) {
    for (; first != last; ++first) insert(*first);
  }
  void insert(std::initializer_list<Entry> entries) { insert(entries.begin(), entries.end()); }
  template <typename... Arguments>
  auto try_emplace(const Key& key, Arguments&&... arguments) {
    return WithRoomFor(key).try_emplace(key, std::forward<Arguments>(arguments)...);
  }
  template <typename Mapped>
  void insert_or_assign(const Key& key, Mapped&& mapped) {
    WithRoomFor(key).insert_or_assign(key, std::forward<Mapped>(mapped));
  }
  auto& operator[](const Key& key) { return WithRoomFor(key)[key]; }

  size_t erase(const Key& key) { return table_.erase(key); }
  template <typename Predicate>
  void erase_if(Predicate predicate) {
    absl::erase_if(table_, predicate);
  }
  void clear() { table_.clear(); }

 private:
  static const Key& KeyOfEntry(const Entry& entry) {
    if constexpr (std::is_same_v<Key, Entry>) {
      return entry;  // NOLINT(bugprone-return-const-ref-from-parameter): it is used at once.
    } else {
      return entry.first;
    }
  }

  // Abseil grows a table of 31 slots or more only if it is over 25/32 full.
  Table& WithRoomFor(const Key& key) {
    if (4 * table_.size() >= 3 * table_.capacity() && !table_.contains(key)) {
      Table larger(std::max<size_t>(31, (2 * table_.capacity()) + 1));
      larger.merge(table_);
      table_.swap(larger);
    }
    return table_;
  }

  Table table_;
};

template <typename Key, typename Mapped>
using HashMap = HashTable<absl::flat_hash_map<Key, Mapped>>;

template <typename Key>
using HashSet = HashTable<absl::flat_hash_set<Key>>;

}  // namespace sluice
