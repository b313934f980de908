#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <ostream>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "core/dtype.h"
#include "core/shape.h"

namespace sluice {

// Elements that are not kept as a dense array in the host's memory. They do not change.
class TensorSource {
 public:
  virtual ~TensorSource() = default;

  // The dense array, which the first call may have to make. It lasts as long as the source.
  virtual const std::byte* OnHost() const = 0;
};

// Bytes in a GPU's memory.
class DeviceMemory : public TensorSource {
 public:
  virtual int gpu() const = 0;
  virtual const void* address() const = 0;
};

// A dense row-major array.
//
//   Tensor x = Tensor::Of<float>({2, 2}, {1, 2, 3, 4});
//   for (float element : x.data<float>()) ...
//
// Copies are cheap and behave as values: they share memory until one asks for `mutable_data`.
// Its memory is the host's, unless a session was asked to keep it on a GPU. Reading the elements
// then copies them to the host. Misuse (an impossible shape, the wrong element type or count)
// throws, as `vector::at` does.
//
// A tensor of strings never changes. It has `strings` in place of `data` and `bytes`, which throw.
class Tensor {
 public:
  // An f32 vector of no elements.
  Tensor() = default;
  Tensor(const Tensor& other);
  Tensor(Tensor&&) noexcept = default;
  Tensor& operator=(const Tensor& other) { return *this = Tensor(other); }
  Tensor& operator=(Tensor&&) noexcept = default;
  ~Tensor() = default;
  // A scalar.
  template <Element T>
  Tensor(T value) : Tensor(Uninitialized(DTypeOf<T>(), {})) {
    mutable_data<T>()[0] = value;
  }

  template <Element T>
  static Tensor Of(Dims dims, const std::vector<T>& elements) {
    Tensor tensor = Uninitialized(DTypeOf<T>(), std::move(dims));
    tensor.RequireSize(std::ssize(elements));
    std::copy(elements.begin(), elements.end(), tensor.mutable_data<T>().begin());
    return tensor;
  }
  template <Element T>
  static Tensor Vector(const std::vector<T>& elements) {
    return Of<T>({std::ssize(elements)}, elements);
  }
  static Tensor Strings(Dims dims, std::vector<std::string> elements);
  static Tensor String(std::string scalar);
  // Of strings, both give empty ones.
  static Tensor Zeros(DType dtype, Dims dims);
  static Tensor Uninitialized(DType dtype, Dims dims);
  // Over writable memory that is already there, aligned to 64 bytes.
  static Tensor Over(std::shared_ptr<std::byte> memory, DType dtype, Dims dims);
  static Tensor From(std::shared_ptr<const TensorSource> source, DType dtype, Dims dims);
  // Marks `view` as being over memory that its owner lends for one call. Moving it keeps the loan,
  // but a copy has host memory of its own, so nothing that is kept can refer to the owner's.
  static Tensor Lent(Tensor view);

  DType dtype() const { return dtype_; }
  const Dims& dims() const { return dims_; }
  int rank() const { return static_cast<int>(dims_.size()); }
  // The number of elements.
  int64_t size() const { return size_; }
  TensorType type() const { return {dtype_, dims_}; }

  template <Element T>
  std::span<const T> data() const {
    RequireDType(DTypeOf<T>());
    return {reinterpret_cast<const T*>(bytes().data()), static_cast<size_t>(size_)};
  }
  // Do not write through the span after copying the tensor.
  template <Element T>
  std::span<T> mutable_data() {
    RequireDType(DTypeOf<T>());
    return {reinterpret_cast<T*>(mutable_bytes().data()), static_cast<size_t>(size_)};
  }
  // The only element.
  template <Element T>
  T item() const {
    RequireSize(1);
    return data<T>()[0];
  }

  std::span<const std::string> strings() const;

  std::span<const std::byte> bytes() const;
  std::span<std::byte> mutable_bytes();
  // Copies the elements to host memory of its own, if another tensor could still change them.
  void Unshare();
  // Whether another tensor refers to the same memory.
  bool is_shared() const { return storage_.use_count() + source_.use_count() > 1; }
  // Null unless it has one of that kind. `mutable_data` leaves it for memory of its own.
  template <typename Source>
  const Source* source() const {
    return dynamic_cast<const Source*>(source_.get());
  }
  const DeviceMemory* device_memory() const { return source<DeviceMemory>(); }

  Tensor Reshaped(Dims dims) const;
  // Converts as the `Cast` op does.
  Tensor Cast(DType dtype) const;

  // The same type, sizes and bits.
  bool IdenticalTo(const Tensor& other) const;

 private:
  void RequireDType(DType dtype) const;
  void RequireSize(int64_t size) const;

  DType dtype_ = kF32;
  bool is_lent_ = false;
  Dims dims_ = {0};
  int64_t size_ = 0;
  std::shared_ptr<std::byte> storage_;  // Of strings, it points to an array of `std::string`.
  std::shared_ptr<const TensorSource> source_;
};

// "f32[2, 2] [[1, 2], [3, 4]]". The middle of a large tensor is left out.
std::string ToString(const Tensor& tensor);
std::ostream& operator<<(std::ostream& stream, const Tensor& tensor);

// The element at a row-major position, with as many digits as reading it back takes. A string
// is in quotes, with escapes for all but printable UTF-8, and a long one is cut short.
std::string ElementToString(const Tensor& tensor, int64_t position);

}  // namespace sluice
