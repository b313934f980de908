#include "core/selection.h"

#include "core/support/selectors.h"

namespace sluice {

Selection Select(support::Selector selector, std::span<const Tensor> operands) {
  std::vector<const void*> addresses;
  for (const Tensor& operand : operands) addresses.push_back(operand.bytes().data());
  const auto block = std::make_shared<support::Block<int64_t>>();
  int64_t count = 0;
  if (!support::RunSelector(selector, addresses.data(), count, *block)) throw std::bad_alloc();
  return {count, Tensor::Over({block, reinterpret_cast<std::byte*>(block->begin())}, kI64,
                              {block->size()})};
}

}  // namespace sluice
