#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "core/dtype.h"

namespace llvm {
class TargetMachine;
}

namespace sluice::cpu {

// The processor that code is made for, and what schedules need to know of it.
struct Target {
  // An LLVM processor name, of x86-64 or aarch64; empty for this machine. Throws if it is unknown.
  static Target Named(const std::string& name);

  // A new one each time, as a machine serves one thread.
  std::unique_ptr<llvm::TargetMachine> CreateMachine(bool optimize) const;
  // Throws unless this machine can run the target's code.
  void RequireRunnable() const;

  // Elements in one vector register.
  int Lanes(DType dtype) const { return vector_bytes / SizeOf(dtype); }

  std::string triple;
  std::string cpu;
  std::string features;
  int vector_bytes = 16;
  int vector_registers = 16;
  int64_t l1_bytes = 32 << 10;
  int64_t l2_bytes = 512 << 10;  // For each core.
};

}  // namespace sluice::cpu
