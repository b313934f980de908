#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>
#include <vector>

#include "tests/cuda_sim/memory.h"
#include "tests/cuda_sim/ptx/kernel.h"

// What an instruction's handler works on.
namespace cuda_sim::ptx {

using Half = _Float16;

// Each thread has a new stamp in each phase, which is the time between two barriers. These are the
// first stamps of the current launch, block and phase.
struct Stamps {
  static constexpr uint32_t kLimit = uint32_t{1} << 27;
  uint32_t launch = 1;
  uint32_t block = 1;
  uint32_t phase = 1;
};

struct Block {
  const Kernel& kernel;
  const Launch& launch;
  Memory& memory;
  std::vector<Region> shared;
  Stamps stamps;
};

struct Warp {
  Block* block = nullptr;
  std::vector<std::byte> registers;
  std::vector<std::byte> local;
  uint32_t first_thread = 0;
  uint32_t active = 0;  // The lanes that execute this instruction.
  int lane = 0;         // The one to blame for a fault.
};

template <typename T>
using Stored = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;

template <typename T>
Stored<T>* LanesOf(Warp& warp, Slot slot) {
  return reinterpret_cast<Stored<T>*>(warp.registers.data() + slot);
}

template <typename T>
T FromBits(Stored<T> bits) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(bits);
  } else if constexpr (sizeof(T) == 2) {
    return std::bit_cast<T>(static_cast<uint16_t>(bits));
  } else {
    return std::bit_cast<T>(bits);
  }
}

template <typename T>
Stored<T> ToBits(T value) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<Stored<T>>(static_cast<int64_t>(value));
  } else if constexpr (sizeof(T) == 2) {
    return std::bit_cast<uint16_t>(value);
  } else {
    return std::bit_cast<Stored<T>>(value);
  }
}

template <typename Visit>
[[gnu::always_inline]] inline void ForEachLane(uint32_t lanes, Visit visit) {
  for (; lanes; lanes &= lanes - 1) visit(std::countr_zero(lanes));
}

// A function that is applied in each active lane.
struct Operation {
  Handler run = nullptr;
  int arity = 0;
  std::array<bool, 6> wide{};  // Whether the result, then each operand, has 64 bits.
};

template <typename F, typename Result, typename... Arguments, size_t... Index>
void RunLanewise(const Instruction& instruction, Warp& warp, std::index_sequence<Index...>) {
  Stored<Result>* result = LanesOf<Result>(warp, instruction.slots[0]);
  uint32_t active = warp.active;
  [&](const Stored<Arguments>*... operands) {
    if (active != kAllLanes) {
      return ForEachLane(active, [&](int lane) {
        result[lane] = ToBits<Result>(F()(FromBits<Arguments>(operands[lane])...));
      });
    }
    // The result may be an operand, which would keep the loop from being vectorised.
    std::array<Stored<Result>, kWarpSize> values;
#pragma clang loop unroll(disable)
    for (int lane = 0; lane < kWarpSize; ++lane) {
      values[lane] = ToBits<Result>(F()(FromBits<Arguments>(operands[lane])...));
    }
    __builtin_memcpy(result, values.data(), sizeof(values));
  }(LanesOf<Arguments>(warp, instruction.slots[Index + 1])...);
}

// The operation for a lambda that captures nothing, and whose signature gives the types.
template <typename F>
Operation Lanewise(F) {
  return []<typename Result, typename... Arguments>(Result (F::*)(Arguments...) const) {
    return []<size_t... Index>(std::index_sequence<Index...>) {
      Handler run = [](const Instruction& instruction, Warp& warp) {
        RunLanewise<F, Result, Arguments...>(instruction, warp, std::index_sequence<Index...>());
      };
      return Operation{run, sizeof...(Index), {sizeof(Result) == 8, (sizeof(Arguments) == 8)...}};
    }(std::index_sequence_for<Arguments...>());
  }(&F::operator());
}

}  // namespace cuda_sim::ptx
