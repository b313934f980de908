// Instructions that move and rearrange bits, whatever they mean.

#include <algorithm>
#include <bit>

#include "tests/cuda_sim/ptx/decoder.h"

namespace cuda_sim::ptx {
namespace {

void DecodeMove(Decoder& decoder) {
  Type type = decoder.TakeType();
  bool wide = type.bits == 64;
  const Operand& to = decoder.Operands(2)[0];
  const Operand& from = decoder.operands()[1];
  size_t parts = std::max(to.list.size(), from.list.size());
  if (parts == 0) return decoder.ApplyToOperands(Move(wide));

  uint32_t part_bits = type.bits / parts;
  if (part_bits != 16 && (part_bits != 32 || !wide)) decoder.Reject();
  if (from.list.empty()) {
    Register whole = decoder.Value(from, wide);
    Operation part =
        wide ? Lanewise([](uint64_t a, uint32_t n) { return static_cast<uint32_t>(a >> n); })
             : Lanewise([](uint32_t a, uint32_t n) { return a >> n; });
    for (size_t i = 0; i < parts; ++i) {
      decoder.Apply(part, decoder.Destination(to.list[i], false),
                    {whole, decoder.Constant(i * part_bits)});
    }
    return;
  }
  std::vector<Register> values;
  for (const Operand& part : from.list) values.push_back(decoder.Value(part, false));
  if (parts == 4) {
    values = {decoder.Apply(PackHalves(), {values[0], values[1]}),
              decoder.Apply(PackHalves(), {values[2], values[3]})};
  }
  Operation pack_words = Lanewise([](uint32_t a, uint32_t b) { return a | uint64_t{b} << 32; });
  decoder.Apply(wide ? pack_words : PackHalves(), decoder.Destination(to, wide), values);
}

uint32_t Permute(uint32_t a, uint32_t b, uint32_t selectors) {
  uint32_t result = 0;
  for (int i = 0; i < 4; ++i) {
    uint32_t selector = selectors >> 4 * i;
    uint32_t byte = (selector & 4 ? b : a) >> 8 * (selector & 3) & 0xFF;
    if (selector & 8) byte = byte & 0x80 ? 0xFF : 0;
    result |= byte << 8 * i;
  }
  return result;
}

uint32_t LookUp(uint32_t a, uint32_t b, uint32_t c, uint32_t table) {
  uint32_t result = 0;
  for (int row = 0; row < 8; ++row) {
    if (table >> row & 1) result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
  }
  return result;
}

Operation FunnelShift(Decoder& decoder) {
  int direction = decoder.TakeOneOf({"l", "r"});
  int mode = decoder.TakeOneOf({"wrap", "clamp"});
  if (direction < 0 || mode < 0) return {};
  auto make = []<bool Left, bool Wrap>() {
    return Lanewise([](uint32_t low, uint32_t high, uint32_t count) {
      uint64_t both = uint64_t{high} << 32 | low;
      count = Wrap ? count & 31 : std::min(count, 32U);
      return static_cast<uint32_t>(Left ? both << count >> 32 : both >> count);
    });
  };
  if (direction == 0) return mode ? make.operator()<true, false>() : make.operator()<true, true>();
  return mode ? make.operator()<false, false>() : make.operator()<false, true>();
}

template <typename T>
Operation Logic(std::string_view opcode) {
  if (opcode == "and") return Lanewise([](T a, T b) -> T { return a & b; });
  if (opcode == "or") return Lanewise([](T a, T b) -> T { return a | b; });
  if (opcode == "xor") return Lanewise([](T a, T b) -> T { return a ^ b; });
  if (opcode == "selp") return Lanewise([](T a, T b, bool p) { return p ? a : b; });
  if constexpr (std::is_same_v<T, bool>) {
    return Lanewise([](bool a) { return !a; });
  } else {
    return Lanewise([](T a) -> T { return ~a; });
  }
}

}  // namespace

Operation Move(bool wide) {
  return wide ? Lanewise([](uint64_t a) { return a; }) : Lanewise([](uint32_t a) { return a; });
}

Operation HighHalf() {
  return Lanewise([](uint32_t a) { return a >> 16; });
}

Operation PackHalves() {
  return Lanewise([](uint16_t low, uint16_t high) { return low | uint32_t{high} << 16; });
}

bool DecodeBits(Decoder& decoder) {
  std::string_view opcode = decoder.opcode();
  if (opcode == "mov") {
    DecodeMove(decoder);
  } else if (opcode == "and" || opcode == "or" || opcode == "xor" || opcode == "not" ||
             opcode == "selp") {
    Type type = decoder.TakeType();
    auto* logic = type.bits == 64 ? Logic<uint64_t> : Logic<uint32_t>;
    decoder.ApplyToOperands(type.kind == 'p' ? Logic<bool>(opcode) : logic(opcode));
  } else if (opcode == "prmt" && decoder.Take("b32")) {
    decoder.ApplyToOperands(
        Lanewise([](uint32_t a, uint32_t b, uint32_t c) { return Permute(a, b, c); }));
  } else if (opcode == "lop3" && decoder.Take("b32")) {
    decoder.ApplyToOperands(Lanewise(
        [](uint32_t a, uint32_t b, uint32_t c, uint32_t table) { return LookUp(a, b, c, table); }));
  } else if (opcode == "shf" && decoder.Take("b32")) {
    decoder.ApplyToOperands(FunnelShift(decoder));
  } else {
    return false;
  }
  return true;
}

void EmitComparison(Decoder& decoder, const Operation& compare, Type type, bool flush) {
  int combine = decoder.TakeOneOf({"and", "or", "xor"});
  std::span<const Operand> operands = decoder.Operands(combine < 0 ? 3 : 4);
  Register a = decoder.Value(operands[1], type.bits == 64);
  Register b = decoder.Value(operands[2], type.bits == 64);
  auto test = [&](Register result, Register x, Register y) {
    if (flush) {
      x = decoder.Apply(FlushToZero(type), {x});
      y = decoder.Apply(FlushToZero(type), {y});
    }
    return decoder.Apply(compare, result, {x, y});
  };
  const std::vector<Operand>& both = operands[0].list;
  if (both.empty() && combine < 0) {
    test(decoder.Destination(operands[0], false), a, b);
    return;
  }
  // A second result is for the high halves of pairs, and otherwise the opposite of the first.
  std::vector<Register> results = {test(decoder.Temporary(), a, b)};
  if (!both.empty()) {
    results.push_back(type.pair ? test(decoder.Temporary(), decoder.Apply(HighHalf(), {a}),
                                       decoder.Apply(HighHalf(), {b}))
                                : decoder.Apply(Logic<bool>("not"), {results[0]}));
  }
  if (combine >= 0) {
    Operation logic = Logic<bool>(std::array{"and", "or", "xor"}[combine]);
    Register other = decoder.Value(operands[3], false);
    for (Register result : results) decoder.Apply(logic, result, {result, other});
  }
  for (size_t i = 0; i < results.size(); ++i) {
    Register result = decoder.Destination(both.empty() ? operands[0] : both[i], false);
    decoder.Apply(Move(false), result, {results[i]});
  }
}

}  // namespace cuda_sim::ptx
