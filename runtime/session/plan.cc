#include "runtime/session/plan.h"

namespace sluice {

void Plan::UpdateTests() const {
  for (const auto& [test, tested] : tests) {
    if (tested->has_value() && !test->has_value()) test->Initialize(true);
  }
}

std::shared_ptr<const Plan> Bind(const std::shared_ptr<const Plan>& open, const Request& request) {
  const auto& [program, fetches] = open->program.open.value();
  std::vector<int64_t> sizes;
  for (const Request::Feed& feed : request.feeds)
    sizes.insert(sizes.end(), feed.type.dims.begin(), feed.type.dims.end());
  if (!program.Run(sizes)) return nullptr;
  const auto bound = std::make_shared<Plan>();
  for (const Request::Feed& feed : request.feeds) bound->program.feeds.push_back(feed.type);
  for (size_t i = 0; i < fetches.size(); ++i)
    bound->program.fetches.push_back({open->program.fetches[i].dtype, LookUp(fetches[i], sizes)});
  bound->open = open;
  bound->sizes = std::move(sizes);
  return bound;
}

Tensor CopyOfBuffer(const BufferType& type, const void* data) {
  Tensor tensor = Tensor::Uninitialized(type.dtype, type.dims);
  if (type.bytes() > 0)
    std::copy_n(static_cast<const std::byte*>(data), type.bytes(), tensor.mutable_bytes().begin());
  return tensor;
}

}  // namespace sluice
