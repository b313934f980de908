#include "runtime/session/buffers.h"

#include "core/diagnostics/error.h"
#include "executor/growing_tensor.h"

namespace sluice {
namespace {

void RequireOnThisGpu(const Request::Feed& feed, const GpuExecutor& gpu) {
  const DeviceMemory* memory = feed.tensor->device_memory();
  if (memory == nullptr || memory->gpu() == gpu.number()) return;
  throw Error(
      Blame(*feed.value.node(),
            {.code = "bad-buffer",
             .message = absl::StrFormat("the feed `%s`, %s, is on GPU %d, and the session runs on "
                                        "GPU %d",
                                        feed.value.name(), ToString(feed.tensor->type()),
                                        memory->gpu(), gpu.number()),
             .help = "copy it with this session's `ToDevice`"}));
}

void RequireRoom(Value fetch, const BufferType& type, const Tensor& destination) {
  if (type.dtype == destination.dtype() && type.dims == destination.dims()) return;
  throw Error(Blame(*fetch.node(), {.code = "bad-buffer",
                                    .message = absl::StrFormat(
                                        "the fetch `%s` is %s, but its buffer is for %s",
                                        fetch.name(), ToString(TensorType{type.dtype, type.dims}),
                                        ToString(destination.type()))}));
}

Tensor NewResult(const Request& request, size_t fetch, const BufferType& type, ResultPool& pool,
                 const GpuExecutor* gpu) {
  if (gpu == nullptr) return pool.NewTensor(type);
  return request.KeepsOnDevice(fetch) ? gpu->NewOnDevice(type) : gpu->NewOnHost(type);
}

}  // namespace

void* AddressFor(const Tensor& tensor, const GpuExecutor* gpu) {
  const DeviceMemory* memory = tensor.device_memory();
  const bool is_there = gpu != nullptr && memory != nullptr && memory->gpu() == gpu->number();
  return const_cast<void*>(is_there ? memory->address() : tensor.bytes().data());
}

RunBuffers::RunBuffers(const Request& request, const std::vector<BufferType>& fetches,
                       std::span<const Extension> extensions, ResultPool& pool,
                       const GpuExecutor* gpu) {
  for (const Request::Feed& feed : request.feeds) {
    if (gpu != nullptr) RequireOnThisGpu(feed, *gpu);
    const bool is_read = std::ranges::count(extensions, inputs.size(), &Extension::feed) == 0;
    inputs.emplace_back(is_read ? AddressFor(*feed.tensor, gpu) : nullptr, feed.tensor->dtype(),
                        feed.tensor->size());
  }
  for (const Tensor& tensor : request.carried)
    inputs.emplace_back(AddressFor(tensor, gpu), tensor.dtype(), tensor.size());
  results.reserve(fetches.size());
  for (size_t i = 0; i < fetches.size(); ++i) {
    if (const auto extension = std::ranges::find(extensions, i, &Extension::fetch);
        extension != extensions.end()) {
      const Tensor& grown = results.emplace_back(GrowingTensor::Extend(
          *request.feeds[extension->feed].tensor, fetches[i], extension->axis, pool));
      outputs.emplace_back(grown.source<GrowingTensor>()->address(), grown.dtype(), grown.size());
      continue;
    }
    std::byte* destination = request.destinations.empty()
                                 ? nullptr
                                 : DestinationOf(request, request.fetches[i], fetches[i]);
    const Tensor& result = results.emplace_back(
        destination != nullptr ? Tensor::Lent(Tensor::Over({std::shared_ptr<void>(), destination},
                                                           fetches[i].dtype, fetches[i].dims))
                               : NewResult(request, i, fetches[i], pool, gpu));
    outputs.emplace_back(AddressFor(result, gpu), result.dtype(), result.size());
  }
}

std::byte* RunBuffers::DestinationOf(const Request& request, Value fetch,
                                     const BufferType& type) const {
  for (const auto& [value, destination] : request.destinations) {
    if (KeyOf(value) != KeyOf(fetch)) continue;
    RequireRoom(fetch, type, *destination);
    const OutputBuffer buffer(*destination);
    const auto overlaps = [&](const auto& other) { return Overlap(buffer, other); };
    if (std::ranges::none_of(inputs, overlaps) && std::ranges::none_of(outputs, overlaps))
      return static_cast<std::byte*>(buffer.data);
  }
  return nullptr;
}

void Deliver(Value fetch, const Tensor& result, Tensor& destination) {
  RequireRoom(fetch, {result.dtype(), result.dims()}, destination);
  if (result.bytes().data() != destination.bytes().data())
    std::ranges::copy(result.bytes(), destination.mutable_bytes().begin());
}

}  // namespace sluice
