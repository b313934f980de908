#pragma once

#include <atomic>
#include <functional>
#include <mutex>

#include "core/tensor.h"

namespace sluice {

// A large constant of a graph. Once the compiler has packed it without loss, only the packed form
// is kept, and whoever still asks for the elements has them unpacked.
class Weight final : public TensorSource {
 public:
  // The same tensor, with a `Weight` as its source if it is large enough for that to matter.
  static Tensor Hold(Tensor tensor);
  // The same tensor in ordinary memory. Unlike `bytes`, this does not make a weight keep it.
  static Tensor Peek(const Tensor& tensor);

  explicit Weight(Tensor elements);

  // No other weight of the process ever has it.
  uint64_t id() const { return id_; }
  // Frees the elements, unless `OnHost` has given out their address.
  void ReplaceWith(std::function<Tensor()> unpack) const;

  const std::byte* OnHost() const override;

 private:
  uint64_t id_;
  mutable std::mutex mutex_;
  mutable Tensor elements_;
  mutable std::function<Tensor()> unpack_;  // If there is one, `elements_` is empty.
  mutable std::atomic<const std::byte*> address_ = nullptr;
};

}  // namespace sluice
