// The parts of one element of a dataset or a queue: a tuple, or named features.

#pragma once

#include <array>
#include <concepts>
#include <initializer_list>
#include <string>
#include <utility>
#include <vector>

#include "frontend/value.h"
#include "frontend/variable.h"

namespace sluice {

// One part that goes in: `images`, or with a name, `{"image", images}`.
struct Feature {
  template <std::convertible_to<Operand> T>
  Feature(const T& value) : value(value) {}  // NOLINT(modernize-pass-by-value): it converts.
  Feature(std::string name, Operand value) : name(std::move(name)), value(std::move(value)) {}

  std::string name;
  Operand value;
};

// What is declared of one part: `{"image", kU8, {28, 28}}`. The name may be empty.
struct FeatureType {
  std::string name;
  DType dtype = kF32;
  Shape shape;
};

// The parts that come out.
//
//   Features batch = iterator.Next();
//   Value images = batch["image"];  // Or batch[0].
//   auto [x, y] = batch.Unpack<2>();
//
// Asking for a part that is not there gives a poisoned value.
class Features {
 public:
  // A position or a name, with the line that asks for it.
  struct Key {
    template <std::integral T>
    Key(T position, Location location = Location::current())
        : position(static_cast<int64_t>(position)), location(location) {}
    Key(const char* name, Location location = Location::current())
        : name(name), location(location) {}
    Key(std::string name, Location location = Location::current())
        : name(std::move(name)), location(location) {}

    int64_t position = -1;
    std::string name;
    Location location;
  };

  Features() = default;
  Features(std::initializer_list<std::pair<std::string, Value>> named);
  // Names that are left out are empty.
  explicit Features(std::vector<Value> values, std::vector<std::string> names = {});

  Value operator[](const Key& key) const;
  // All of them, which must be that many.
  template <size_t kCount>
  std::array<Value, kCount> Unpack(Location location = Location::current()) const {
    const std::vector<Value> exactly = Exactly(kCount, location);
    std::array<Value, kCount> array;
    for (size_t i = 0; i < kCount; ++i) array[i] = exactly[i];
    return array;
  }
  // A copy in which the part of that name is `value`. If there is none, it is added at the end.
  Features With(const std::string& name, Value value) const;

  size_t size() const { return values_.size(); }
  const std::vector<Value>& values() const { return values_; }
  const std::vector<std::string>& names() const { return names_; }
  // To pass them all on, as to `Queue::Enqueue`.
  operator std::vector<Feature>() const;

 private:
  std::vector<Value> Exactly(size_t count, Location location) const;

  std::vector<Value> values_;
  std::vector<std::string> names_;
};

}  // namespace sluice
