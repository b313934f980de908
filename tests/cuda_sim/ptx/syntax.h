#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

// PTX as it is written. Names are views of the text.
namespace cuda_sim::ptx {

enum class Space : uint8_t { kGeneric, kGlobal, kShared, kLocal, kParam, kRegister };

struct Type {
  char kind = 'b';  // 'b', 's', 'u', 'f', or 'p' for a predicate.
  int bits = 0;
  bool pair = false;  // Two 16-bit values in one register.
};

std::optional<Type> TypeNamed(std::string_view name);
std::optional<Space> SpaceNamed(std::string_view name);

struct Operand {
  std::string_view name;  // Empty for a number or a list.
  uint64_t value = 0;     // A number's bits, or what is added to the name.
  bool negated = false;
  std::vector<Operand> list;  // {a, b}, (a, b) or a|b.
};

struct Variable {
  Space space = Space::kRegister;
  Type type;
  std::string_view name;
  uint64_t size = 0;  // In bytes; 0 for an array whose size the launch gives.
  uint64_t alignment = 1;
  uint64_t range = 0;  // `%r<9>` declares nine registers.
  std::vector<std::byte> initial;
};

struct Statement {
  enum class Kind : uint8_t { kInstruction, kLabel, kTargets, kVariable, kOpen, kClose };
  Kind kind = Kind::kInstruction;
  int line = 0;
  std::string_view name;  // The opcode with its modifiers, or the label.
  Operand guard;
  std::vector<Operand> operands;
  Variable variable;
};

using Dim3 = std::array<uint32_t, 3>;

struct Function {
  std::string_view name;
  bool is_entry = false;
  std::vector<Variable> results;
  std::vector<Variable> parameters;
  std::optional<Dim3> max_threads;
  std::optional<Dim3> required_threads;
  std::vector<Statement> body;
};

struct Source {
  int version = 0;  // 80 for 8.0.
  int target = 0;   // 80 for sm_80.
  std::vector<Variable> variables;
  std::vector<Function> functions;  // Those that are defined.
};

Source Parse(std::string_view text);

}  // namespace cuda_sim::ptx
