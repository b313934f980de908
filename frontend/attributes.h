#pragma once

#include <algorithm>
#include <array>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "core/diagnostics/error.h"
#include "core/tensor.h"

namespace sluice {

// Plain data, so that any node can be saved. Only the nodes that expansions make have `Sizes`.
using Attribute = std::variant<bool, int64_t, double, std::string, DType, Dims, std::vector<double>,
                               std::vector<std::string>, Shape, Tensor, symbolic::Sizes>;

// It is missing if `value` is null, and otherwise of the wrong type.
[[noreturn]] void FailOnAttribute(std::string_view name, const Attribute* value);

// What an op declares of one of its attributes.
struct AttributeSpec {
  std::string_view name;  // One that ends in "_" is followed by the number of a part.
  size_t type;            // Among the alternatives of `Attribute`.
  bool is_required;
  std::span<const std::string_view> choices;  // Of an enum, in order.

  bool Accepts(const Attribute& value) const;
  // The position of an enum's value. It is past the choices if it is none of them.
  size_t ChoiceOf(const Attribute& value) const;
};
using AttributeSpecs = std::vector<AttributeSpec>;

enum class Presence : uint8_t {
  kRequired,
  kOptional,   // Ask `Has` before `Get`.
  kDefaulted,  // Without a default of its own, it is zero, false or empty.
};

// The typed key of an attribute. An op lists its keys, and they are how it is set and read.
//
//   constexpr Attr<double> kSlopeAttr("slope");
//   constexpr Attr<Order, std::string> kOrderAttr("order", kOrderNames);  // Saved by name.
template <typename T, typename Stored = T>
class Attr {
 public:
  using Type = T;

  constexpr explicit Attr(std::string_view name, Presence presence = Presence::kRequired)
      : spec_{name, TypeAmong(static_cast<Attribute*>(nullptr)), presence == Presence::kRequired},
        presence_(presence) {}
  constexpr Attr(std::string_view name, T fallback)
    requires std::is_scalar_v<T>
      : Attr(name, Presence::kDefaulted) {
    fallback_ = fallback;
  }
  constexpr Attr(std::string_view name, std::span<const std::string_view> choices,
                 Presence presence = Presence::kRequired)
      : Attr(name, presence) {
    spec_.choices = choices;
  }

  constexpr operator AttributeSpec() const { return spec_; }
  std::string_view name() const { return spec_.name; }

  Attribute Encode(T value) const {
    if constexpr (std::is_same_v<T, symbolic::Sizes>) {
      return AreConstant(value) ? Attribute(ExamplesOf(value)) : Attribute(std::move(value));
    } else if constexpr (std::is_enum_v<T> && std::is_same_v<Stored, std::string>) {
      return std::string(spec_.choices[static_cast<size_t>(value) % spec_.choices.size()]);
    } else {
      return static_cast<Stored>(std::move(value));
    }
  }

  // Null stands for one that is absent. Nodes come from files, so this may throw.
  decltype(auto) Decode(const Attribute* value) const {
    if (value != nullptr ? !spec_.Accepts(*value) : presence_ != Presence::kDefaulted)
      FailOnAttribute(spec_.name, value);
    if constexpr (std::is_same_v<T, symbolic::Sizes>) {
      return std::holds_alternative<T>(*value) ? std::get<T>(*value) : T(std::get<Dims>(*value));
    } else if constexpr (!std::is_same_v<T, Stored>) {
      return static_cast<T>(value != nullptr ? spec_.ChoiceOf(*value) : 0);
    } else if constexpr (std::is_scalar_v<T>) {
      return static_cast<T>(value != nullptr ? std::get<T>(*value) : fallback_);
    } else {
      static const T empty = {};
      return value != nullptr ? std::get<T>(*value) : empty;
    }
  }

 private:
  template <typename... Types>
  static constexpr size_t TypeAmong(std::variant<Types...>*) {
    constexpr std::array kIsStored = {std::is_same_v<Stored, Types>...};
    return std::ranges::find(kIsStored, true) - kIsStored.begin();
  }

  AttributeSpec spec_;
  Presence presence_;
  std::conditional_t<std::is_scalar_v<T>, T, bool> fallback_ = {};
};

// The settings of a node that are fixed when it is made.
class Attributes {
 public:
  struct Entry {
    template <typename Key>
    Entry(const Key& key, Key::Type value)
        : name(key.name()), value(key.Encode(std::move(value))) {}
    Entry(std::string name, Attribute value) : name(std::move(name)), value(std::move(value)) {}

    std::string name;
    Attribute value;
  };

  Attributes() = default;
  Attributes(std::initializer_list<Entry> entries) : entries_(entries) {}

  // A numbered attribute takes the number of a part too.
  template <typename Key, typename... Part>
  void Set(const Key& key, Key::Type value, Part... part) {
    Set(std::string(NameOf(key.name(), part...)), key.Encode(std::move(value)));
  }
  template <typename T, typename Stored, typename... Part>
  bool Has(const Attr<T, Stored>& key, Part... part) const {
    return Has(NameOf(key.name(), part...));
  }
  template <typename T, typename Stored, typename... Part>
  decltype(auto) Get(const Attr<T, Stored>& key, Part... part) const {
    return key.Decode(Find(NameOf(key.name(), part...)));
  }

  // The rest is for foreign ops, whose attributes are those of their own format.
  void Set(std::string name, Attribute value);
  bool Has(std::string_view name) const { return Find(name) != nullptr; }
  template <typename T>
  const T& Get(std::string_view name) const {
    const T* value = std::get_if<T>(Find(name));
    if (value == nullptr) FailOnAttribute(name, Find(name));
    return *value;
  }
  template <typename T>
  T GetOr(std::string_view name, T fallback) const {
    if (!Has(name)) return fallback;
    return Get<T>(name);
  }

  const std::vector<Entry>& entries() const { return entries_; }

 private:
  static std::string_view NameOf(std::string_view name) { return name; }
  static std::string NameOf(std::string_view stem, size_t part) {
    return std::string(stem) + std::to_string(part);
  }
  const Attribute* Find(std::string_view name) const;

  std::vector<Entry> entries_;
};

}  // namespace sluice
