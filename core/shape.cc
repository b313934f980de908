#include "core/shape.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "core/diagnostics/error.h"

namespace sluice {

int64_t ElementCount(std::span<const int64_t> dims) {
  if (dims.size() > kMaxRank) {
    Fail("invalid-shape", "a tensor has %d dimensions; the limit is %d", dims.size(), kMaxRank);
  }
  // Zeros are left out of the limit, so that no stride of an empty tensor overflows either.
  int64_t product = 1;
  for (const int64_t size : dims) {
    if (size < 0) {
      Fail("invalid-shape", "the shape [%s] has a negative size", absl::StrJoin(dims, ", "));
    }
    if (size > kMaxElements / product) {
      Fail("invalid-shape", "the shape [%s] is too large; the limit is 2^40 elements",
           absl::StrJoin(dims, ", "));
    }
    product *= std::max<int64_t>(size, 1);
  }
  return std::ranges::count(dims, 0) > 0 ? 0 : product;
}

symbolic::Size SymbolicElementCount(const symbolic::Sizes& sizes) {
  symbolic::Size bound = 1;
  bool is_possible = sizes.size() <= kMaxRank;
  for (const symbolic::Size size : sizes) {
    is_possible = is_possible && size >= 0 && size.example() <= kMaxElements / bound.example();
    if (is_possible && size > 0) bound *= size;
  }
  if (!is_possible || bound > kMaxElements) return ElementCount(Dims(sizes.begin(), sizes.end()));
  return Product(sizes);
}

Dims RowMajorStrides(std::span<const int64_t> dims) {
  Dims strides(dims.size(), 1);
  for (size_t axis = dims.size(); axis > 1; --axis) {
    strides[axis - 2] = strides[axis - 1] * dims[axis - 1];
  }
  return strides;
}

Shape Shape::UnknownRank() {
  Shape shape;
  shape.has_rank_ = false;
  return shape;
}

Dim Shape::operator[](int64_t axis) const {
  if (axis < 0) axis += std::ssize(dims_);
  return axis >= 0 && axis < std::ssize(dims_) ? dims_[axis] : Dim();
}

bool Shape::is_static() const { return has_rank_ && std::ranges::all_of(dims_, &Dim::is_known); }

symbolic::Sizes Shape::symbolic_sizes() const {
  if (!is_static()) Fail("invalid-shape", "the shape %s is not fully known", ToString(*this));
  symbolic::Sizes sizes;
  sizes.reserve(dims_.size());
  for (const Dim& dim : dims_) sizes.push_back(dim.symbolic_size());
  return sizes;
}

Dims Shape::SizesOr(int64_t unknown) const {
  Dims sizes;
  for (const Dim& dim : dims_) sizes.push_back(dim.is_known() ? dim.size() : unknown);
  return sizes;
}

bool Shape::Admits(std::span<const int64_t> sizes) const {
  return !has_rank_ || std::ranges::equal(dims_, sizes, [](const Dim& dim, int64_t size) {
    return !dim.is_known() || dim.size() == size;
  });
}

std::string ToString(const Dims& dims) { return "[" + absl::StrJoin(dims, ", ") + "]"; }

std::string ToString(const Dim& dim) {
  if (dim.is_known()) return std::to_string(dim.size());
  return dim.name().empty() ? "?" : dim.name();
}

std::string ToString(const Shape& shape) {
  if (!shape.has_rank()) return "[...]";
  const auto append = [](std::string* text, const Dim& dim) { *text += ToString(dim); };
  return "[" + absl::StrJoin(shape.dims(), ", ", append) + "]";
}

std::string ToString(const TensorType& type) { return ToString(type.dtype) + ToString(type.shape); }

std::ostream& operator<<(std::ostream& stream, const Shape& shape) {
  return stream << ToString(shape);
}

std::ostream& operator<<(std::ostream& stream, const TensorType& type) {
  return stream << ToString(type);
}

}  // namespace sluice
