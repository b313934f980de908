#include "core/weight.h"

namespace sluice {
namespace {

constexpr int64_t kMinBytes = 64 << 10;

std::atomic<uint64_t> last_id = 0;

}  // namespace

Tensor Weight::Hold(Tensor tensor) {
  if (tensor.dtype() == kString || tensor.size() * SizeOf(tensor.dtype()) < kMinBytes ||
      tensor.source<Weight>() != nullptr)
    return tensor;
  return Tensor::From(std::make_shared<Weight>(tensor), tensor.dtype(), tensor.dims());
}

Tensor Weight::Peek(const Tensor& tensor) {
  const auto* weight = tensor.source<Weight>();
  if (weight == nullptr) return tensor;
  const std::scoped_lock lock(weight->mutex_);
  return (weight->unpack_ ? weight->unpack_() : weight->elements_).Reshaped(tensor.dims());
}

Weight::Weight(Tensor elements) : id_(++last_id), elements_(std::move(elements)) {}

void Weight::ReplaceWith(std::function<Tensor()> unpack) const {
  const std::scoped_lock lock(mutex_);
  if (address_ != nullptr) return;
  unpack_ = std::move(unpack);
  elements_ = {};
}

const std::byte* Weight::OnHost() const {
  if (const std::byte* address = address_) return address;
  const std::scoped_lock lock(mutex_);
  if (unpack_) elements_ = unpack_();
  unpack_ = nullptr;
  return address_ = elements_.bytes().data();
}

}  // namespace sluice
