#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string_view>
#include <utility>
#include <vector>

namespace cuda_sim {

// A range of simulated addresses, and the host memory that stands behind it.
struct Region {
  uint64_t address = 0;
  uint64_t size = 0;
  std::byte* data = nullptr;
  uint32_t* history = nullptr;  // For finding races: the last access to each four bytes.

  bool Holds(uint64_t first, uint64_t bytes) const {
    return first - address <= size && bytes <= size - (first - address);
  }
};

enum class MemoryKind : uint8_t { kDevice, kPinned, kModule };

struct Allocation : Region {
  MemoryKind kind = MemoryKind::kDevice;
  bool freed = false;
  int device = 0;
};

// The blocks of device memory that a graph's node has touched. No two tensors share a block.
struct Footprint {
  static constexpr uint64_t kBlockBytes = 256;

  std::vector<std::pair<uint64_t, bool>> touches;  // With whether it wrote.
  std::array<std::pair<uint64_t, bool>, 256> recent = {};
};

// Fills memory with what is a NaN in every float type and far from zero in wide integers.
void Scribble(std::byte* data, size_t size);

inline uint64_t AddressOf(const void* pointer) { return reinterpret_cast<uint64_t>(pointer); }

// All that the device can address. No address is used twice, and the host cannot dereference
// those of device memory.
class Memory {
 public:
  const Allocation& Allocate(MemoryKind kind, uint64_t size, int device = 0);
  void Free(MemoryKind kind, uint64_t address);
  void FreeAll();

  // The allocation, freed or not, that `address` is in or close behind.
  const Allocation* Find(uint64_t address) const;
  // The live allocation that holds the whole range, or a fault that starts with `what`.
  const Allocation& Holding(uint64_t address, uint64_t size, std::string_view what) const;
  std::byte* Resolve(uint64_t address, uint64_t size, std::string_view what) const;

  void ForgetHistory();

  // Adds an access to the footprint, if one is being taken.
  void Note(uint64_t address, uint64_t size, bool writes) const {
    if (footprint == nullptr || !IsDeviceAddress(address)) return;
    for (uint64_t block = address / Footprint::kBlockBytes;
         block * Footprint::kBlockBytes < address + size; ++block) {
      const std::pair touch(block, writes);
      if (std::exchange(footprint->recent[block % footprint->recent.size()], touch) != touch)
        footprint->touches.push_back(touch);
    }
  }
  mutable Footprint* footprint = nullptr;

  int64_t live_allocations() const { return live_allocations_; }
  int64_t live_device_bytes() const { return live_device_bytes_; }

  static bool IsDeviceAddress(uint64_t address) { return address >> 48 == kFirstAddress >> 48; }

 private:
  // Outside user space on x86-64 and AArch64.
  static constexpr uint64_t kFirstAddress = uint64_t{0xD0} << 48;

  std::map<uint64_t, Allocation> allocations_;
  uint64_t next_address_ = kFirstAddress;
  int64_t live_allocations_ = 0;
  int64_t live_device_bytes_ = 0;
};

}  // namespace cuda_sim
