// The driver's entry points for allocating and copying.

#include <cuda.h>

#include <cstring>

#include "tests/cuda_sim/device.h"

namespace cuda_sim {
namespace {

const Allocation& Allocate(Device& device, MemoryKind kind, size_t size) {
  device.RequireNoCapture("allocating");
  Require(size > 0, "the size is 0");
  // Running out is no misuse, so nothing is printed.
  uint64_t left = std::max<int64_t>(MemoryBytes() - device.memory.live_device_bytes(), 0);
  if (kind == MemoryKind::kDevice && size > left) Fail(CUDA_ERROR_OUT_OF_MEMORY);
  ++device.counters.allocations;
  return device.memory.Allocate(kind, size, device.Current());
}

void Free(Device& device, MemoryKind kind, uint64_t address) {
  device.RequireNoCapture("freeing");
  if (address == 0) return;
  device.DrainAll();
  device.memory.Free(kind, address);
}

// A bad range in a copy is an invalid argument, which does not stick.
const Allocation& CheckRange(Device& device, uint64_t address, size_t size, const char* what) {
  try {
    return device.memory.Holding(address, size, what);
  } catch (const Fault& fault) {
    Fail(CUDA_ERROR_INVALID_VALUE, fault.what());
  }
}

bool IsPinned(Device& device, CUstream stream, const void* host, size_t size, const char* what) {
  uint64_t address = AddressOf(host);
  Require(host != nullptr, what, " is a null pointer");
  Require(!Memory::IsDeviceAddress(address), what, " is a device pointer used as a host pointer");
  if (device.memory.Find(address)) {
    CheckRange(device, address, size, what);
    return true;
  }
  Device::RequireNotCaptured(device.StreamOf(stream), "a copy with pageable memory");
  return false;
}

void SubmitCopy(Device& device, CUstream stream, uint64_t to, uint64_t from, size_t size,
                int64_t* counter) {
  device.Submit(stream, {"a copy", [=, &memory = device.memory] {
                           std::memcpy(memory.Resolve(to, size, "the destination"),
                                       memory.Resolve(from, size, "the source"), size);
                           memory.Note(to, size, /*writes=*/true);
                           memory.Note(from, size, /*writes=*/false);
                           if (counter) *counter += size;
                         }});
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

CUresult cuMemAlloc(CUdeviceptr* address, size_t size) {
  return Call(__func__, [&](Device& device) {
    *address = Allocate(device, MemoryKind::kDevice, size).address;
  });
}

CUresult cuMemFree(CUdeviceptr address) {
  return Call(__func__, [&](Device& device) { Free(device, MemoryKind::kDevice, address); });
}

CUresult cuMemHostAlloc(void** pointer, size_t size, unsigned /*flags*/) {
  return Call(__func__,
              [&](Device& device) { *pointer = Allocate(device, MemoryKind::kPinned, size).data; });
}

CUresult cuMemFreeHost(void* pointer) {
  return Call(__func__,
              [&](Device& device) { Free(device, MemoryKind::kPinned, AddressOf(pointer)); });
}

CUresult cuMemGetInfo(size_t* available, size_t* total) {
  return Call(__func__, [&](Device& device) {
    *total = MemoryBytes();
    *available = std::max<int64_t>(MemoryBytes() - device.memory.live_device_bytes(), 0);
  });
}

// NOLINTNEXTLINE(readability-non-const-parameter): the driver's header declares it so.
CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute* attributes, void** answers,
                                CUdeviceptr address) {
  return Call(__func__, [&](Device& device) {
    const Allocation* found = device.memory.Find(address);
    const bool is_known = found && !found->freed && found->Holds(address, 1);
    for (unsigned i = 0; i < count; ++i) {
      const auto answer = [&]<typename T>(T value) { *static_cast<T*>(answers[i]) = value; };
      if (attributes[i] == CU_POINTER_ATTRIBUTE_MEMORY_TYPE) {
        const unsigned type =
            Memory::IsDeviceAddress(address) ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST;
        answer(is_known ? type : 0U);
      } else if (attributes[i] == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL) {
        answer(is_known ? found->device : CU_DEVICE_INVALID);
      } else if (attributes[i] == CU_POINTER_ATTRIBUTE_RANGE_START_ADDR) {
        if (is_known) answer(found->address);
      } else {
        Require(attributes[i] == CU_POINTER_ATTRIBUTE_RANGE_SIZE,
                "that attribute is not simulated");
        if (is_known) answer(found->size);
      }
    }
  });
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t size, CUstream stream) {
  return Call(__func__, [&](Device& device) {
    if (size == 0) return;
    CheckRange(device, to, size, "the destination");
    if (IsPinned(device, stream, from, size, "the source")) {
      return SubmitCopy(device, stream, to, AddressOf(from), size,
                        &device.counters.bytes_to_device);
    }
    const auto* bytes = static_cast<const std::byte*>(from);
    device.Submit(stream, {"a copy", [&device, to, staged = std::vector(bytes, bytes + size)] {
                             std::memcpy(
                                 device.memory.Resolve(to, staged.size(), "the destination"),
                                 staged.data(), staged.size());
                             device.counters.bytes_to_device += staged.size();
                           }});
  });
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t size, CUstream stream) {
  return Call(__func__, [&](Device& device) {
    if (size == 0) return;
    CheckRange(device, from, size, "the source");
    if (IsPinned(device, stream, to, size, "the destination")) {
      return SubmitCopy(device, stream, AddressOf(to), from, size, &device.counters.bytes_to_host);
    }
    // A copy to pageable memory is done when the call returns.
    device.Submit(stream, {"a copy", [=, &device] {
                             std::memcpy(to, device.memory.Resolve(from, size, "the source"), size);
                             device.counters.bytes_to_host += size;
                           }});
    ++device.counters.synchronizations;
    device.Drain(device.StreamOf(stream));
  });
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
  return Call(__func__, [&](Device& device) {
    if (size == 0) return;
    CheckRange(device, to, size, "the destination");
    CheckRange(device, from, size, "the source");
    Require(to + size <= from || from + size <= to, "the source and the destination overlap");
    SubmitCopy(device, stream, to, from, size, nullptr);
  });
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t size, CUstream stream) {
  return Call(__func__, [&](Device& device) {
    if (size == 0) return;
    CheckRange(device, to, size, "the destination");
    device.Submit(stream, {"a memset", [=, &memory = device.memory] {
                             std::memset(memory.Resolve(to, size, "the destination"), value, size);
                           }});
  });
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace cuda_sim
