#include "core/tensor.h"

#include <cstdlib>
#include <new>

#include "core/diagnostics/error.h"
#include "core/elements.h"
#include "core/support/memory.h"

namespace sluice {
namespace {

std::shared_ptr<std::byte> Allocate(int64_t bytes) {
  // An aligned allocation takes as long as a tiny run, so a small tensor aligns itself.
  constexpr int64_t kSmall = 896;
  if (bytes <= kSmall) {
    // NOLINTNEXTLINE(modernize-avoid-c-arrays): its length is not constant.
    const auto block = std::make_shared_for_overwrite<std::byte[]>(bytes + support::kCacheLine);
    return {block, block.get() + (-reinterpret_cast<uintptr_t>(block.get()) % support::kCacheLine)};
  }
  void* memory = support::Allocate(bytes);
  if (memory == nullptr) throw std::bad_alloc();
  return {static_cast<std::byte*>(memory), &std::free};
}

void RefuseStrings(DType dtype) {
  if (dtype == kString) Fail("unsupported-dtype", "strings cannot be used here");
}

}  // namespace

Tensor::Tensor(const Tensor& other)
    : dtype_(other.dtype_),
      is_lent_(other.is_lent_),
      dims_(other.dims_),
      size_(other.size_),
      storage_(other.storage_),
      source_(other.source_) {
  if (is_lent_) Unshare();
}

Tensor Tensor::Strings(Dims dims, std::vector<std::string> elements) {
  Tensor tensor;
  tensor.dtype_ = kString;
  tensor.size_ = ElementCount(dims);
  tensor.dims_ = std::move(dims);
  tensor.RequireSize(std::ssize(elements));
  const auto owner = std::make_shared<std::vector<std::string>>(std::move(elements));
  tensor.storage_ = {owner, reinterpret_cast<std::byte*>(owner->data())};
  return tensor;
}

Tensor Tensor::String(std::string scalar) {
  std::vector<std::string> elements;
  elements.push_back(std::move(scalar));
  return Strings({}, std::move(elements));
}

Tensor Tensor::Lent(Tensor view) {
  view.is_lent_ = true;
  return view;
}

Tensor Tensor::Uninitialized(DType dtype, Dims dims) {
  if (dtype == kString) return Strings(dims, std::vector<std::string>(ElementCount(dims)));
  std::shared_ptr<std::byte> memory = Allocate(ElementCount(dims) * SizeOf(dtype));
  return Over(std::move(memory), dtype, std::move(dims));
}

Tensor Tensor::Over(std::shared_ptr<std::byte> memory, DType dtype, Dims dims) {
  if (dtype == DType::kUnknown) Fail("type-mismatch", "a tensor needs an element type");
  RefuseStrings(dtype);
  Tensor tensor;
  tensor.dtype_ = dtype;
  tensor.size_ = ElementCount(dims);
  tensor.dims_ = std::move(dims);
  tensor.storage_ = std::move(memory);
  return tensor;
}

Tensor Tensor::From(std::shared_ptr<const TensorSource> source, DType dtype, Dims dims) {
  Tensor tensor = Over(nullptr, dtype, std::move(dims));
  tensor.source_ = std::move(source);
  return tensor;
}

Tensor Tensor::Zeros(DType dtype, Dims dims) {
  Tensor tensor = Uninitialized(dtype, std::move(dims));
  if (dtype != kString) std::ranges::fill(tensor.mutable_bytes(), std::byte{0});
  return tensor;
}

std::span<const std::string> Tensor::strings() const {
  RequireDType(kString);
  return {reinterpret_cast<const std::string*>(storage_.get()), static_cast<size_t>(size_)};
}

std::span<const std::byte> Tensor::bytes() const {
  RefuseStrings(dtype_);
  return {source_ ? source_->OnHost() : storage_.get(),
          static_cast<size_t>(size_ * SizeOf(dtype_))};
}

std::span<std::byte> Tensor::mutable_bytes() {
  const std::span<const std::byte> current = bytes();
  if (is_shared() || source_ || is_lent_) {
    std::shared_ptr<std::byte> own = Allocate(current.size());
    std::ranges::copy(current, own.get());
    storage_ = std::move(own);
    source_ = nullptr;
    is_lent_ = false;
  }
  // Orders the writes to come after the reads of a copy that another thread has just dropped.
  std::ignore = std::shared_ptr(storage_);
  return {storage_.get(), current.size()};
}

void Tensor::Unshare() {
  if (dtype_ != kString) mutable_bytes();
}

Tensor Tensor::Reshaped(Dims dims) const {
  RequireSize(ElementCount(dims));
  Tensor result = *this;
  result.dims_ = std::move(dims);
  return result;
}

Tensor Tensor::Cast(DType dtype) const {
  if (dtype == dtype_) return *this;
  if (dtype == kString || dtype_ == kString)
    Fail("type-mismatch", "%s cannot be cast to %s", ToString(dtype_), ToString(dtype));
  if (dtype == kC64) {
    const Tensor real = Cast(kF32);
    Tensor result = Uninitialized(kC64, dims_);
    std::ranges::copy(real.data<float>(), result.mutable_data<std::complex<float>>().begin());
    return result;
  }
  return InWideType(dtype_, [&]<typename Wide>() {
    return FromElements<Wide>(dtype, dims_, Elements<Wide>(*this));
  });
}

bool Tensor::IdenticalTo(const Tensor& other) const {
  if (dtype_ != other.dtype_ || dims_ != other.dims_) return false;
  return dtype_ == kString ? std::ranges::equal(strings(), other.strings())
                           : std::ranges::equal(bytes(), other.bytes());
}

void Tensor::RequireDType(DType dtype) const {
  if (dtype != dtype_) {
    Fail("type-mismatch", "a tensor of %s was accessed as %s", ToString(dtype_), ToString(dtype));
  }
}

void Tensor::RequireSize(int64_t size) const {
  if (size != size_) {
    Fail("shape-mismatch", "a tensor of shape %s has %s, not %d", ToString(dims_),
         CountOf(size_, "element"), size);
  }
}

}  // namespace sluice
