#include "tests/cuda_sim/memory.h"

#include <sys/mman.h>

#include <iterator>

#include "tests/cuda_sim/fault.h"

namespace cuda_sim {
namespace {

constexpr uint64_t kGap = uint64_t{1} << 24;
constexpr uint64_t kPromisedAlignment = 256;

void* Map(uint64_t size, int protection = PROT_READ | PROT_WRITE, void* at = nullptr) {
  int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (at ? MAP_FIXED : 0);
  void* mapped = mmap(at, size, protection, flags, -1, 0);
  if (mapped == MAP_FAILED) Fail(CUDA_ERROR_OUT_OF_MEMORY, "the host cannot map ", size, " bytes");
  return mapped;
}

}  // namespace

void Scribble(std::byte* data, size_t size) {
  for (size_t i = 0; i < size; ++i) data[i] = std::byte(i % 2 ? 0xFF : 0xF7);
}

const Allocation& Memory::Allocate(MemoryKind kind, uint64_t size, int device) {
  Allocation allocation;
  allocation.device = device;
  allocation.kind = kind;
  allocation.size = size;
  // The spare byte keeps the end of one pinned allocation from being the start of other memory.
  allocation.data = static_cast<std::byte*>(Map(size + 1));
  Scribble(allocation.data, size);
  if (kind == MemoryKind::kPinned) {
    allocation.address = AddressOf(allocation.data);
  } else {
    allocation.history = static_cast<uint32_t*>(Map(size + 4));
    allocation.address = next_address_ + kPromisedAlignment;
    next_address_ += ((size / kGap) + 3) * kGap;
  }
  if (kind != MemoryKind::kModule) ++live_allocations_;
  if (kind == MemoryKind::kDevice) live_device_bytes_ += size;
  return allocations_[allocation.address] = allocation;
}

void Memory::Free(MemoryKind kind, uint64_t address) {
  auto found = allocations_.find(address);
  Require(found != allocations_.end() && found->second.kind == kind, Hex{address},
          " is not the start of an allocation of ",
          kind == MemoryKind::kPinned ? "pinned" : "device", " memory");
  Allocation& allocation = found->second;
  Require(!allocation.freed, Hex{address}, " has been freed already");
  allocation.freed = true;
  if (kind == MemoryKind::kPinned) {
    Map(allocation.size + 1, PROT_NONE, allocation.data);
  } else {
    munmap(allocation.data, allocation.size + 1);
    munmap(allocation.history, allocation.size + 4);
  }
  if (kind != MemoryKind::kModule) --live_allocations_;
  if (kind == MemoryKind::kDevice) live_device_bytes_ -= allocation.size;
}

void Memory::FreeAll() {
  for (auto& [address, allocation] : allocations_) {
    if (!allocation.freed) Free(allocation.kind, address);
  }
}

const Allocation* Memory::Find(uint64_t address) const {
  auto after = allocations_.upper_bound(address);
  if (after == allocations_.begin()) return nullptr;
  const Allocation& allocation = std::prev(after)->second;
  uint64_t slack = allocation.kind == MemoryKind::kPinned ? 1 : kGap;
  return address - allocation.address < allocation.size + slack ? &allocation : nullptr;
}

const Allocation& Memory::Holding(uint64_t address, uint64_t size, std::string_view what) const {
  constexpr CUresult kCode = CUDA_ERROR_ILLEGAL_ADDRESS;
  const Allocation* allocation = Find(address);
  if (!allocation) {
    if (address == 0) Fail(kCode, what, " is a null pointer");
    Fail(kCode, what, " at ", Hex{address},
         IsDeviceAddress(address) ? " is out of bounds of every allocation"
                                  : " is a host pointer, or a wild one, used as a device pointer");
  }
  if (allocation->freed) {
    Fail(kCode, what, " at ", Hex{address}, " is in an allocation that has been freed");
  }
  if (!allocation->Holds(address, size)) {
    Fail(kCode, what, " is out of bounds: ", size, " bytes at offset ",
         address - allocation->address, " of an allocation of ", allocation->size);
  }
  return *allocation;
}

std::byte* Memory::Resolve(uint64_t address, uint64_t size, std::string_view what) const {
  const Allocation& allocation = Holding(address, size, what);
  return allocation.data + (address - allocation.address);
}

void Memory::ForgetHistory() {
  for (auto& [address, allocation] : allocations_) {
    if (allocation.history && !allocation.freed) {
      madvise(allocation.history, allocation.size + 4, MADV_DONTNEED);
    }
  }
}

}  // namespace cuda_sim
