#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "core/error.h"
#include "core/tensor.h"

namespace sluice {

// Plain data, so that any node can be saved. Only the nodes that expansions make have `Sizes`.
using Attribute = std::variant<bool, int64_t, double, std::string, DType, Dims, std::vector<double>,
                               std::vector<std::string>, Shape, Tensor, symbolic::Sizes>;

// `Dims` if they are all constant.
Attribute SizesAttribute(const symbolic::Sizes& sizes);

// The settings of a node that are fixed when it is made.
class Attributes {
 public:
  using Entry = std::pair<std::string, Attribute>;

  Attributes() = default;
  Attributes(std::initializer_list<Entry> entries) : entries_(entries) {}

  void Set(std::string name, Attribute value);
  bool Has(std::string_view name) const { return Find(name) != nullptr; }

  // Both throw if the attribute is not a `T`; attributes may come from a file.
  template <typename T>
  const T& Get(std::string_view name) const {
    const Attribute* attribute = Find(name);
    if (attribute == nullptr) Fail("invalid-argument", "the attribute `%s` is missing", name);
    const T* value = std::get_if<T>(attribute);
    if (value == nullptr) Fail("invalid-argument", "the attribute `%s` has the wrong type", name);
    return *value;
  }
  template <typename T>
  T GetOr(std::string_view name, T fallback) const {
    if (!Has(name)) return fallback;
    return Get<T>(name);
  }

  // Of a `SizesAttribute`.
  symbolic::Sizes GetSizes(std::string_view name) const;

  const std::vector<Entry>& entries() const { return entries_; }

 private:
  const Attribute* Find(std::string_view name) const;

  std::vector<Entry> entries_;
};

}  // namespace sluice
