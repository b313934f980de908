#include "tests/cuda_sim/ptx/decoder.h"

#include <algorithm>
#include <cfenv>
#include <charconv>
#include <cstring>

#include "tests/cuda_sim/fault.h"

namespace cuda_sim::ptx {
namespace {

uint64_t Reserve(uint64_t& used, const Variable& variable) {
  uint64_t offset = (used + variable.alignment - 1) / variable.alignment * variable.alignment;
  used = offset + variable.size;
  return offset;
}

std::optional<Slot> SpecialRegister(std::string_view name) {
  if (name == "%laneid") return kLaneSlot;
  if (name.size() < 3 || name[name.size() - 2] != '.' || name.back() < 'x') return {};
  Slot axis = (name.back() - 'x') * kSlotSize;
  name.remove_suffix(2);
  if (name == "%tid") return kThreadSlot + axis;
  if (name == "%ntid") return kBlockSizeSlot + axis;
  if (name == "%ctaid") return kBlockSlot + axis;
  if (name == "%nctaid") return kGridSizeSlot + axis;
  return {};
}

}  // namespace

Decoder::Decoder(const Source& source, const std::map<std::string_view, uint64_t>& globals)
    : source_(source), globals_(globals) {
  kernel_.registers.resize(kFirstFreeSlot);
}

Kernel Decoder::DecodeEntry(const Function& entry) && {
  kernel_.name = entry.name;
  kernel_.max_threads = entry.max_threads;
  kernel_.required_threads = entry.required_threads;
  Scope parameters;
  for (const Variable& parameter : entry.parameters) {
    uint64_t offset = Reserve(kernel_.parameter_bytes, parameter);
    kernel_.parameters.push_back({offset, parameter.size});
    parameters[parameter.name] = {Space::kParam, offset};
  }
  DecodeBody(entry, std::move(parameters));
  kernel_.code.push_back({.control = Control::kExit});
  kernel_.local_bytes = (kernel_.local_bytes + 15) / 16 * 16;
  return std::move(kernel_);
}

void Decoder::DecodeBody(const Function& function, Scope parameters) {
  frames_.push_back({&function, {std::move(parameters)}});
  for (const Statement& statement : function.body) {
    Frame& frame = frames_.back();
    statement_ = &statement;
    switch (statement.kind) {
      case Statement::Kind::kOpen:
        frame.scopes.emplace_back();
        break;
      case Statement::Kind::kClose:
        frame.scopes.pop_back();
        break;
      case Statement::Kind::kVariable:
        frame.scopes.back()[statement.variable.name] = Place(statement.variable);
        break;
      case Statement::Kind::kLabel:
        if (!frame.labels.emplace(statement.name, kernel_.code.size()).second) {
          Reject("is defined twice");
        }
        break;
      case Statement::Kind::kTargets:
        frame.labels[statement.name] = kernel_.branch_tables.size();
        frame.branches.emplace_back(kernel_.branch_tables.size(), &statement);
        kernel_.branch_tables.emplace_back();
        break;
      case Statement::Kind::kInstruction:
        DecodeInstruction(statement);
        break;
    }
  }
  ResolveBranches();
  frames_.pop_back();
}

void Decoder::ResolveBranches() {
  Frame& frame = frames_.back();
  auto target = [&](const Operand& label) {
    auto found = frame.labels.find(label.name);
    if (found == frame.labels.end()) Reject(Join("names `", label.name, "`, which is no label"));
    return found->second;
  };
  for (auto [index, statement] : frame.branches) {
    statement_ = statement;
    if (statement->kind == Statement::Kind::kTargets) {
      for (const Operand& label : operands()) kernel_.branch_tables[index].push_back(target(label));
    } else {
      bool returns = operands().empty();
      kernel_.code[index].immediate = returns ? kernel_.code.size() : target(operands().back());
    }
  }
}

void Decoder::DecodeInstruction(const Statement& statement) {
  modifiers_.clear();
  std::string_view rest = statement.name;
  for (size_t dot = 0; (dot = rest.rfind('.')) != std::string_view::npos;) {
    modifiers_.insert(modifiers_.begin(), rest.substr(dot + 1));
    rest = rest.substr(0, dot);
  }
  opcode_ = rest;
  temporaries_in_use_ = 0;
  guard_ = statement.guard.name.empty() ? kNoSlot : Destination(statement.guard, false).slot;
  if (opcode_ == "call") return DecodeCall();
  if (!DecodeControl() && !DecodeAccess(*this) && !DecodeBits(*this) && !DecodeConversion(*this) &&
      !DecodeWarpWide(*this) && !DecodeTensorCores(*this)) {
    // The sign of a bf16 is where that of an f16 is.
    const int bf16 = opcode_ == "abs" || opcode_ == "neg" ? TakeOneOf({"bf16", "bf16x2"}) : -1;
    Type type = bf16 >= 0 ? Type{'f', 16, bf16 == 1} : TakeType();
    type.kind == 'f' ? DecodeFloat(*this, type) : DecodeInteger(*this, type);
  }
  if (!modifiers_.empty()) Reject();
}

bool Decoder::DecodeControl() {
  auto branch = [&](Control control, size_t operand_count) -> Instruction& {
    Take("uni");
    Operands(operand_count);
    frames_.back().branches.emplace_back(kernel_.code.size(), statement_);
    Instruction& instruction = Emit(nullptr);
    instruction.control = control;
    return instruction;
  };
  if (opcode_ == "bra") {
    branch(Control::kBranch, 1);
  } else if (opcode_ == "brx" && Take("idx")) {
    Slot index = Value(Operands(2)[0], false).slot;
    branch(Control::kTable, 2).slots[0] = index;
  } else if (opcode_ == "ret" && frames_.size() > 1) {
    branch(Control::kBranch, 0);
  } else if (opcode_ == "ret" || opcode_ == "exit") {
    Emit(nullptr).control = Control::kExit;
  } else if (opcode_ == "trap") {
    Emit([](const Instruction&, Warp& warp) {
      warp.lane = std::countr_zero(warp.active);
      Fail(CUDA_ERROR_LAUNCH_FAILED, "the kernel trapped");
    });
  } else {
    return false;
  }
  return true;
}

void Decoder::DecodeCall() {
  Take("uni");
  if (!modifiers_.empty() || guard_ != kNoSlot) Reject();
  std::span<const Operand> rest = operands();
  std::span<const Operand> results;
  if (!rest.empty() && rest[0].name.empty()) {
    results = rest[0].list;
    rest = rest.subspan(1);
  }
  if (rest.empty()) Reject("names no function");
  auto callee = std::ranges::find(source_.functions, rest[0].name, &Function::name);
  if (callee == source_.functions.end()) {
    Reject(Join("names `", rest[0].name, "`, which is not defined"));
  }
  if (std::ranges::count(frames_, &*callee, &Frame::function) > 0) Reject("is recursive");

  Scope parameters;
  auto bind = [&](std::span<const Variable> formal, std::span<const Operand> actual) {
    if (formal.size() != actual.size()) Reject("does not match the function's signature");
    for (size_t i = 0; i < formal.size(); ++i) {
      const Symbol* symbol = Find(actual[i].name);
      if (!symbol || symbol->space != Space::kLocal) Reject("passes what is not a .param");
      parameters[formal[i].name] = *symbol;
    }
  };
  bind(callee->results, results);
  bind(callee->parameters, rest.size() > 1 ? rest[1].list : std::span<const Operand>());
  DecodeBody(*callee, std::move(parameters));
}

Decoder::Symbol Decoder::Place(const Variable& variable) {
  switch (variable.space) {
    case Space::kRegister:
      return {.wide = variable.type.bits == 64,
              .slots = std::vector(std::max<uint64_t>(variable.range, 1), kNoSlot)};
    case Space::kShared:
      if (variable.size == 0) return {Space::kShared, kSharedSpacing};
      Reserve(kernel_.shared_bytes, variable);
      kernel_.shared_arrays.push_back(variable.size);
      return {Space::kShared, kernel_.shared_arrays.size() * kSharedSpacing};
    case Space::kGlobal:
      if (!globals_.contains(variable.name)) Reject("declares a global inside a function");
      return {Space::kGlobal, globals_.at(variable.name)};
    default:
      // The arguments of calls are kept in local memory too.
      return {Space::kLocal, Reserve(kernel_.local_bytes, variable)};
  }
}

Decoder::Symbol* Decoder::Find(std::string_view name) {
  std::vector<Scope>& scopes = frames_.back().scopes;
  for (size_t i = scopes.size(); i-- > 0;) {
    if (auto found = scopes[i].find(name); found != scopes[i].end()) return &found->second;
  }
  auto variable = std::ranges::find(source_.variables, name, &Variable::name);
  if (variable == source_.variables.end()) return nullptr;
  if (!module_scope_.contains(name)) module_scope_[name] = Place(*variable);
  return &module_scope_[name];
}

std::optional<Register> Decoder::FindRegister(std::string_view name) {
  size_t index = 0;
  size_t digits = name.find_last_not_of("0123456789") + 1;
  Symbol* symbol = Find(name);
  if (!symbol && digits < name.size()) {
    symbol = Find(name.substr(0, digits));
    std::from_chars(name.begin() + digits, name.end(), index);
  }
  if (!symbol || index >= symbol->slots.size()) return {};
  if (symbol->slots[index] == kNoSlot) symbol->slots[index] = NewRegister(symbol->wide).slot;
  return Register{symbol->slots[index], symbol->wide};
}

Register Decoder::NewRegister(bool wide) {
  Slot slot = kernel_.registers.size();
  Slot size = wide ? 2 * kSlotSize : kSlotSize;
  kernel_.registers.resize(slot + size);
  Scribble(&kernel_.registers[slot], size);
  return {slot, wide};
}

std::span<const Operand> Decoder::Operands(size_t count) const {
  if (operands().size() != count) Reject(Join("takes ", count, " operands"));
  return operands();
}

bool Decoder::Take(std::string_view modifier) { return std::erase(modifiers_, modifier) > 0; }

int Decoder::TakeOneOf(std::initializer_list<std::string_view> modifiers) {
  for (const std::string_view& modifier : modifiers) {
    if (Take(modifier)) return &modifier - modifiers.begin();
  }
  return -1;
}

Type Decoder::TakeType() {
  for (auto modifier = modifiers_.begin(); modifier != modifiers_.end(); ++modifier) {
    if (std::optional<Type> type = TypeNamed(*modifier)) {
      modifiers_.erase(modifier);
      return *type;
    }
  }
  Reject();
}

Space Decoder::TakeSpace() {
  for (std::string_view modifier : modifiers_) {
    if (std::optional<Space> space = SpaceNamed(modifier)) {
      Take(modifier);
      return *space;
    }
  }
  return Space::kGeneric;
}

void Decoder::Reject(std::string_view why) const {
  Fail(CUDA_ERROR_INVALID_PTX, "line ", statement_->line, ": `", statement_->name, "` ", why);
}

std::pair<Register, std::optional<Space>> Decoder::Base(const Operand& address) {
  if (address.name.empty()) return {Constant(0, true), {}};
  if (std::optional<Register> found = FindRegister(address.name)) return {*found, {}};
  const Symbol* symbol = Find(address.name);
  if (!symbol) Reject(Join("uses `", address.name, "`, which is not declared"));
  return {Constant(symbol->address, true), symbol->space};
}

Register Decoder::Value(const Operand& operand, bool wide) {
  if (!operand.list.empty()) Reject("has a list where it takes one value");
  if (operand.name.empty()) return Constant(operand.value, wide);
  if (std::optional<Register> found = FindRegister(operand.name)) {
    return operand.negated ? Apply(Lanewise([](bool p) { return !p; }), {*found}) : *found;
  }
  if (std::optional<Slot> special = SpecialRegister(operand.name)) return {*special};
  if (operand.name == "WARP_SZ") return Constant(kWarpSize, wide);
  const Symbol* symbol = Find(operand.name);
  if (!symbol) Reject(Join("uses `", operand.name, "`, which is not declared"));
  return Constant(symbol->address + operand.value, wide);
}

Register Decoder::Destination(const Operand& operand, bool wide) {
  if (operand.name == "_") return Temporary(wide);
  std::optional<Register> found = FindRegister(operand.name);
  if (!found) Reject(Join("uses `", operand.name, "`, which is not a declared register"));
  return *found;
}

Register Decoder::Constant(uint64_t bits, bool wide) {
  auto [entry, is_new] = constants_.try_emplace({bits, wide});
  if (is_new) {
    entry->second = NewRegister(wide);
    size_t size = wide ? 8 : 4;
    for (size_t lane = 0; lane < kWarpSize; ++lane) {
      std::memcpy(&kernel_.registers[entry->second.slot + (lane * size)], &bits, size);
    }
  }
  return entry->second;
}

Register Decoder::Temporary(bool wide) {
  if (temporaries_in_use_ == temporaries_.size()) temporaries_.push_back(NewRegister(true).slot);
  return {temporaries_[temporaries_in_use_++], wide};
}

Instruction& Decoder::Emit(Handler run) {
  return kernel_.code.emplace_back(Instruction{.run = run,
                                               .guard = guard_,
                                               .guard_negated = statement_->guard.negated,
                                               .line = statement_->line});
}

Register Decoder::Apply(const Operation& operation, Register result,
                        std::span<const Register> operands) {
  if (!operation.run) Reject();
  Instruction& instruction = Emit(operation.run);
  for (int i = 0; i <= operation.arity; ++i) {
    Register operand = i == 0 ? result : operands[i - 1];
    if (operand.wide != operation.wide[i]) Reject("has a register of the wrong size");
    instruction.slots[i] = operand.slot;
  }
  return result;
}

Register Decoder::Apply(const Operation& operation, Register result,
                        std::initializer_list<Register> operands) {
  return Apply(operation, result, std::span(operands));
}

Register Decoder::Apply(const Operation& operation, std::initializer_list<Register> operands) {
  return Apply(operation, Temporary(operation.wide[0]), operands);
}

void Decoder::ApplyToOperands(const Operation& operation) { ApplyToOperands(operation, {}); }

void Decoder::ApplyToOperands(const Operation& operation, Type type) {
  if (!operation.run) Reject();
  Register result = Destination(Operands(operation.arity + 1)[0], operation.wide[0]);
  std::vector<Register> values;
  for (int i = 1; i <= operation.arity; ++i) {
    values.push_back(Value(operands()[i], operation.wide[i]));
  }
  if (!type.pair) {
    Apply(operation, result, values);
    return;
  }
  Register low = Apply(operation, Temporary(), values);
  for (Register& value : values) value = Apply(HighHalf(), {value});
  Apply(PackHalves(), result, {low, Apply(operation, Temporary(), values)});
}

void Decoder::RoundLast(int mode) {
  if (mode == FE_TONEAREST) return;
  Instruction& last = kernel_.code.back();
  last.immediate = mode;
  last.inner = std::exchange(last.run, [](const Instruction& instruction, Warp& warp) {
    std::fesetround(instruction.immediate);
    instruction.inner(instruction, warp);
    std::fesetround(FE_TONEAREST);
  });
}

Kernel Decode(const Source& source, const Function& entry,
              const std::map<std::string_view, uint64_t>& globals) {
  return Decoder(source, globals).DecodeEntry(entry);
}

}  // namespace cuda_sim::ptx
