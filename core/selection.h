#pragma once

#include <span>

#include "core/tensor.h"

namespace sluice {

namespace support {
enum class Selector : int64_t;  // NOLINT(performance-enum-size): see core/support/selectors.h.
}  // namespace support

// What a selector has given.
struct Selection {
  int64_t count;
  Tensor elements;
};

Selection Select(support::Selector selector, std::span<const Tensor> operands);

}  // namespace sluice
