#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <optional>
#include <span>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "tests/cuda_sim/ptx/kernel.h"
#include "tests/cuda_sim/ptx/syntax.h"
#include "tests/cuda_sim/ptx/warp.h"

namespace cuda_sim::ptx {

struct Register {
  Slot slot = kNoSlot;
  bool wide = false;
};

// Turns an entry's statements into instructions, with the functions that it calls inlined. One
// statement may become several. A modifier that nothing takes is an error.
class Decoder {
 public:
  Decoder(const Source& source, const std::map<std::string_view, uint64_t>& globals);
  Kernel DecodeEntry(const Function& entry) &&;

  // The current statement.
  std::string_view opcode() const { return opcode_; }
  std::span<const Operand> Operands(size_t count) const;
  std::span<const Operand> operands() const { return statement_->operands; }
  bool Take(std::string_view modifier);
  // The position in `modifiers` of the one that is there, or -1.
  int TakeOneOf(std::initializer_list<std::string_view> modifiers);
  Type TakeType();
  Space TakeSpace();
  [[noreturn]] void Reject(std::string_view why = "is not an instruction that is simulated") const;

  // A register as it is declared; a number or a variable's address as a constant.
  Register Value(const Operand& operand, bool wide);
  Register Destination(const Operand& operand, bool wide);
  // The base of an address, and the space of the variable if it names one.
  std::pair<Register, std::optional<Space>> Base(const Operand& address);
  Register Constant(uint64_t bits, bool wide = false);
  // Scratch that lasts for this statement.
  Register Temporary(bool wide = false);

  Instruction& Emit(Handler run);
  Register Apply(const Operation& operation, Register result, std::span<const Register> operands);
  Register Apply(const Operation& operation, Register result,
                 std::initializer_list<Register> operands);
  Register Apply(const Operation& operation, std::initializer_list<Register> operands);
  // Applies it to the statement's own operands.
  void ApplyToOperands(const Operation& operation);
  // Likewise, to both halves of each if the type is a pair.
  void ApplyToOperands(const Operation& operation, Type type);
  // Makes the last instruction round as `fesetround(mode)` does.
  void RoundLast(int mode);

  Kernel& kernel() { return kernel_; }

 private:
  struct Symbol {
    Space space = Space::kRegister;
    uint64_t address = 0;
    bool wide = false;
    std::vector<Slot> slots;  // Of a register or a range of them, each placed on first use.
  };
  using Scope = std::unordered_map<std::string_view, Symbol>;

  // One inlined copy of a function.
  struct Frame {
    const Function* function = nullptr;
    std::vector<Scope> scopes;
    std::unordered_map<std::string_view, uint32_t> labels;
    std::vector<std::pair<size_t, const Statement*>> branches;
  };

  void DecodeBody(const Function& function, Scope parameters);
  void DecodeInstruction(const Statement& statement);
  bool DecodeControl();
  void DecodeCall();
  void ResolveBranches();
  Symbol Place(const Variable& variable);
  Symbol* Find(std::string_view name);
  std::optional<Register> FindRegister(std::string_view name);
  Register NewRegister(bool wide);

  const Source& source_;
  const std::map<std::string_view, uint64_t>& globals_;
  Kernel kernel_;
  Scope module_scope_;
  std::vector<Frame> frames_;
  std::map<std::pair<uint64_t, bool>, Register> constants_;
  std::vector<Slot> temporaries_;
  size_t temporaries_in_use_ = 0;

  const Statement* statement_ = nullptr;
  std::string_view opcode_;
  std::vector<std::string_view> modifiers_;
  Slot guard_ = kNoSlot;
};

// Each decodes the current statement and returns true, if it is of its family.
bool DecodeAccess(Decoder& decoder);
bool DecodeBits(Decoder& decoder);
bool DecodeConversion(Decoder& decoder);
bool DecodeWarpWide(Decoder& decoder);
bool DecodeTensorCores(Decoder& decoder);
// These are for the statement's type, which has been taken.
void DecodeFloat(Decoder& decoder, Type type);
void DecodeInteger(Decoder& decoder, Type type);

// The mode of `.rn`, `.rz`, `.rm` or `.rp`, for `RoundLast`.
int TakeRounding(Decoder& decoder);
// `.ftz` and `.sat`.
Operation FlushToZero(Type type);
Operation Saturate(Type type);
// `setp`, given the comparison and what it compares.
void EmitComparison(Decoder& decoder, const Operation& compare, Type type, bool flush);

Operation Move(bool wide);
Operation HighHalf();
Operation PackHalves();

// Calls `visit` with a value of the C++ type for an integer type of 16 bits or more.
template <typename Visit>
auto WithInteger(Type type, Visit visit) {
  bool is_signed = type.kind == 's';
  if (type.bits == 64) return is_signed ? visit(int64_t{}) : visit(uint64_t{});
  if (type.bits == 32) return is_signed ? visit(int32_t{}) : visit(uint32_t{});
  return is_signed ? visit(int16_t{}) : visit(uint16_t{});
}

template <typename Visit>
auto WithAnyInteger(Type type, Visit visit) {
  if (type.bits == 8) return type.kind == 's' ? visit(int8_t{}) : visit(uint8_t{});
  return WithInteger(type, visit);
}

template <typename Visit>
auto WithFloat(Type type, Visit visit) {
  if (type.bits == 64) return visit(double{});
  return type.bits == 32 ? visit(float{}) : visit(Half{});
}

}  // namespace cuda_sim::ptx
