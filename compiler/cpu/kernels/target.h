#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "core/dtype.h"

namespace llvm {
class TargetMachine;
}

namespace sluice::cpu {

// What a processor has for sums of products of bytes.
enum class DotInstructions : uint8_t {
  kNone,
  kPairs,  // Of AVX2, which sum two products.
  kVnni,
  kNeon,
};

// The processor that code is made for, and what schedules need to know of it.
struct Target {
  // An LLVM processor name, of x86-64 or aarch64; empty for this machine. Throws if it is unknown.
  static Target Named(const std::string& name);

  // A new one each time, as a machine serves one thread.
  std::unique_ptr<llvm::TargetMachine> CreateMachine(bool optimize) const;
  // Throws unless this machine can run the target's code.
  void RequireRunnable() const;
  // By LLVM's name, which must be one of this architecture's.
  bool HasFeature(const std::string& feature) const;
  // All that decides how a module is translated.
  std::string Name() const { return triple + ' ' + cpu + ' ' + features; }
  bool is_x86() const { return triple.starts_with("x86"); }

  // Elements in one vector register.
  int Lanes(DType dtype) const { return vector_bytes / SizeOf(dtype); }

  // Whether it multiplies bytes much faster than floats.
  bool HasFastBytes() const {
    return dot == DotInstructions::kVnni || dot == DotInstructions::kNeon;
  }
  // Those that it widens to f32 with an instruction or two, the narrowest first.
  std::span<const DType> NarrowTypes() const;

  // Of whole registers. The first and the fourth Zen take their widest instructions in two halves.
  int VectorMultiplyAddsPerCycle() const { return cpu == "znver1" || cpu == "znver4" ? 1 : 2; }
  // The early Zens take no hint, and prefetch into L1.
  bool CanPrefetchIntoL2() const { return cpu != "znver1" && cpu != "znver2"; }

  std::string triple;
  std::string cpu;
  std::string features;
  std::string tuned_for;  // The processor that instructions are scheduled for, if it is not `cpu`.
  DotInstructions dot = DotInstructions::kNone;
  bool widens_halves = false;
  bool multiplies_bf16 = false;  // Faster than f32.
  int vector_bytes = 16;
  int vector_registers = 16;
  int64_t l1_bytes = 32 << 10;
  int64_t l2_bytes = 512 << 10;  // For each core.
};

}  // namespace sluice::cpu
