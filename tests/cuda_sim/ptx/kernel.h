#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tests/cuda_sim/memory.h"
#include "tests/cuda_sim/ptx/syntax.h"

// A kernel decoded for execution a warp at a time.
namespace cuda_sim::ptx {

inline constexpr int kWarpSize = 32;
inline constexpr uint32_t kAllLanes = ~uint32_t{0};

// Where a register is in a warp's file: 32 lanes of eight bytes if it has 64 bits, else of four.
using Slot = uint32_t;
inline constexpr Slot kNoSlot = ~Slot{0};
inline constexpr Slot kSlotSize = 4 * kWarpSize;

// The registers at the start of every file. The first four have three axes each.
inline constexpr Slot kThreadSlot = 0;
inline constexpr Slot kBlockSizeSlot = 3 * kSlotSize;
inline constexpr Slot kBlockSlot = 6 * kSlotSize;
inline constexpr Slot kGridSizeSlot = 9 * kSlotSize;
inline constexpr Slot kLaneSlot = 12 * kSlotSize;
inline constexpr Slot kCarrySlot = 13 * kSlotSize;
inline constexpr Slot kFirstFreeSlot = 14 * kSlotSize;

// Where shared and local memory lie among generic addresses.
inline constexpr uint64_t kSharedWindow = uint64_t{0xE0} << 48;
inline constexpr uint64_t kLocalWindow = uint64_t{0xE1} << 48;
// Shared array `i` is at `i + 1` times this, so that running off one never reaches another.
inline constexpr uint64_t kSharedSpacing = uint64_t{1} << 20;

struct Instruction;
struct Warp;
using Handler = void (*)(const Instruction&, Warp&);

enum class Control : uint8_t { kNone, kBranch, kTable, kBarrier, kWarpWide, kExit };

struct Instruction {
  Handler run = nullptr;
  // The result comes first. An access has its values first and its address last, and a warp-wide
  // instruction has the mask of its members last.
  std::array<Slot, 6> slots{};
  Slot guard = kNoSlot;
  bool guard_negated = false;
  Control control = Control::kNone;
  Space space = Space::kGeneric;
  uint8_t count = 1;         // Of an access's values.
  bool may_race = false;     // The access is volatile or atomic.
  bool noncoherent = false;  // `ld.nc`.
  int line = 0;
  int64_t immediate = 0;    // An address's offset, a branch's target or table, or a rounding mode.
  Handler inner = nullptr;  // What `run` wraps.
};

struct Kernel {
  struct Parameter {
    uint64_t offset;
    uint64_t size;
  };

  std::string name;
  std::vector<Instruction> code;
  std::vector<std::vector<uint32_t>> branch_tables;
  std::vector<std::byte> registers;  // A new warp's file, with the constants in it.
  std::vector<Parameter> parameters;
  std::vector<std::array<Slot, 14>> fragments;  // The registers of each `mma`.
  uint64_t parameter_bytes = 0;
  uint64_t local_bytes = 0;
  std::vector<uint64_t> shared_arrays = {0};  // Their sizes. The first is the dynamic one.
  uint64_t shared_bytes = 0;
  uint64_t shared_limit = uint64_t{48} << 10;  // With the dynamic array. The program may raise it.
  std::optional<Dim3> max_threads;
  std::optional<Dim3> required_threads;
  bool synchronizes_warps = false;
};

// `globals` has the address of each of the source's variables in global memory.
Kernel Decode(const Source& source, const Function& entry,
              const std::map<std::string_view, uint64_t>& globals);

struct Launch {
  Dim3 grid;
  Dim3 block;
  uint64_t dynamic_shared_bytes = 0;
  std::vector<std::byte> parameters;
  bool find_races = true;
};

void Execute(const Kernel& kernel, const Launch& launch, Memory& memory);

}  // namespace cuda_sim::ptx
