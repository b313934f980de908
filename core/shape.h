#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <ostream>
#include <span>
#include <string>
#include <vector>

#include "core/dtype.h"
#include "core/sizes/size.h"

namespace sluice {

// The sizes of a tensor that exists, outermost first.
using Dims = std::vector<int64_t>;

inline constexpr int kMaxRank = 32;
inline constexpr int64_t kMaxElements = int64_t{1} << 40;

// The product of `dims`. It throws for a negative size or beyond the limits above.
int64_t ElementCount(std::span<const int64_t> dims);
symbolic::Size SymbolicElementCount(const symbolic::Sizes& sizes);
// A template, so that `Dims` does not convert to it.
symbolic::Size ElementCount(const std::same_as<symbolic::Sizes> auto& sizes) {
  return SymbolicElementCount(sizes);
}

// How far apart, in elements, neighbours along each axis lie in row-major order.
Dims RowMajorStrides(std::span<const int64_t> dims);

// "[2, 3]".
std::string ToString(const Dims& dims);
inline std::string ToString(const symbolic::Sizes& sizes) {
  return ToString(Dims(sizes.begin(), sizes.end()));
}

// One dimension of a value: a number, a name, or unknown. Dimensions that share a name must be fed
// the same size.
class Dim {
 public:
  Dim() = default;
  // -1 means unknown.
  template <std::integral T>
  Dim(T size) : size_(static_cast<int64_t>(size)) {}
  // While a run is compiled, a known size may be symbolic. It is pinned if it is 0 or 1.
  Dim(symbolic::Size size) : size_(size < 2 ? symbolic::Size(int64_t{size}) : size) {}
  Dim(const char* name) : name_(name) {}
  Dim(std::string name) : name_(std::move(name)) {}

  bool is_known() const { return size_.example() != -1; }
  int64_t size() const { return size_; }
  // The same without pinning it.
  symbolic::Size symbolic_size() const { return size_; }
  const std::string& name() const { return name_; }

  bool operator==(const Dim&) const = default;

 private:
  symbolic::Size size_ = -1;
  std::string name_;
};

// What is known of a value's sizes before it is fed: `{"batch", 28, 28, Dim()}`. `{}` is a scalar.
class Shape {
 public:
  Shape() = default;
  Shape(std::initializer_list<Dim> dims) : dims_(dims) {}
  Shape(std::vector<Dim> dims) : dims_(std::move(dims)) {}
  Shape(const Dims& sizes) : dims_(sizes.begin(), sizes.end()) {}
  Shape(const symbolic::Sizes& sizes) : dims_(sizes.begin(), sizes.end()) {}

  static Shape UnknownRank();

  bool has_rank() const { return has_rank_; }
  // -1 if it is unknown.
  int rank() const { return has_rank_ ? static_cast<int>(dims_.size()) : -1; }
  const std::vector<Dim>& dims() const { return dims_; }
  // A negative axis counts from the end. Unknown where the shape has no such axis.
  Dim operator[](int64_t axis) const;

  bool is_static() const;
  // It throws unless the shape is static.
  Dims sizes() const { return symbolic_sizes(); }
  symbolic::Sizes symbolic_sizes() const;
  // With `unknown` for each size that is.
  Dims SizesOr(int64_t unknown) const;
  // Whether a tensor of these sizes has this shape.
  bool Admits(std::span<const int64_t> sizes) const;

  bool operator==(const Shape&) const = default;

 private:
  std::vector<Dim> dims_;
  bool has_rank_ = true;
};

struct TensorType {
  DType dtype = DType::kUnknown;
  Shape shape = Shape::UnknownRank();

  bool operator==(const TensorType&) const = default;
};

// "batch", "784" or "?"; "[batch, 784]", or "[...]" for an unknown rank; "f32[batch, 784]".
std::string ToString(const Dim& dim);
std::string ToString(const Shape& shape);
std::string ToString(const TensorType& type);
std::ostream& operator<<(std::ostream& stream, const Shape& shape);
std::ostream& operator<<(std::ostream& stream, const TensorType& type);

}  // namespace sluice
