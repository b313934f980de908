// The compiler's front door. No LLVM or MLIR header is needed to use it.

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "compiler/specialize/specialization.h"
#include "core/device.h"
#include "executor/program.h"

namespace sluice {

struct CompileOptions {
  std::string cpu;       // An LLVM processor name; this machine's if empty.
  int threads = 1;       // How many will run the program, and may compile it.
  bool profile = false;  // Report the end of each launch to the host.
  Device device = Device::kCpu;
  Rounding rounding = Rounding::kNone;
};

// All programs share the packed forms of the constants that they have in common. Safe to call from
// several threads.
Program CompileProgram(const Specialization& graph, const CompileOptions& options);

// The program as it stands after one of `StageNames`. The processor may be any.
std::string EmitProgram(const Specialization& graph, const CompileOptions& options,
                        std::string_view stage);

std::vector<std::string> StageNames();

}  // namespace sluice
