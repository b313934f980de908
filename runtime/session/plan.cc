#include "runtime/session/plan.h"

namespace sluice {

void Plan::UpdateTests() const {
  for (const auto& [test, tested] : tests) {
    if (tested->has_value() && !test->has_value()) test->Initialize(true);
  }
}

std::shared_ptr<const Plan> Bind(const std::shared_ptr<const Plan>& open, const Request& request) {
  const auto bound = std::make_shared<Plan>();
  for (const Request::Feed& feed : request.feeds)
    bound->sizes.insert(bound->sizes.end(), feed.type.dims.begin(), feed.type.dims.end());
  if (!Rebind(open, *bound)) return nullptr;
  bound->program.feeds.resize(request.feeds.size());  // Without what a stage is handed.
  return bound;
}

bool Rebind(const std::shared_ptr<const Plan>& open, Plan& bound) {
  const auto& [program, fetches] = open->program.open.value();
  if (!program.Run(bound.sizes)) return false;
  if (bound.open != open) {
    bound.program.feeds = open->program.feeds;
    bound.program.fetches = open->program.fetches;
    bound.open = open;
  }
  int64_t input = 0;
  for (BufferType& feed : bound.program.feeds) {
    for (int64_t& size : feed.dims) size = input < program.inputs ? bound.sizes[input++] : size;
  }
  for (size_t i = 0; i < fetches.size(); ++i) {
    std::ranges::transform(fetches[i], bound.program.fetches[i].dims.begin(),
                           [&](int64_t entry) { return bound.sizes[entry]; });
  }
  return true;
}

Tensor CopyOfBuffer(const BufferType& type, const void* data) {
  Tensor tensor = Tensor::Uninitialized(type.dtype, type.dims);
  if (type.bytes() > 0)
    std::copy_n(static_cast<const std::byte*>(data), type.bytes(), tensor.mutable_bytes().begin());
  return tensor;
}

}  // namespace sluice
