#include "compiler/compiler.h"

namespace sluice {

Compiler::Compiler() = default;

Program Compiler::Compile(const Specialization&, const CompileOptions&) {
  Fail("unsupported-engine", "only the reference engine is built");
}

std::string Compiler::Emit(const Specialization&, const CompileOptions&, std::string_view) {
  Fail("unsupported-engine", "only the reference engine is built");
}

std::vector<std::string> Compiler::StageNames() {
  return {"primitives", "simplified", "lowered", "fused", "planned", "kernels", "llvm", "asm"};
}

}  // namespace sluice
