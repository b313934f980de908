// Barriers, shuffles and votes. The scheduler runs each only when all its members have arrived.

#include <algorithm>

#include "tests/cuda_sim/ptx/decoder.h"

namespace cuda_sim::ptx {
namespace {

enum class Shuffle : uint8_t { kUp, kDown, kButterfly, kIndex };

// What a lane gets from one that takes no part.
constexpr uint32_t kUndefined = 0xFFF7FFF7;

void RunShuffle(const Instruction& instruction, Warp& warp) {
  auto lanes = [&](int i) { return LanesOf<uint32_t>(warp, instruction.slots[i]); };
  auto mode = static_cast<Shuffle>(instruction.immediate);
  std::array<uint32_t, kWarpSize> values{};
  std::copy_n(lanes(2), kWarpSize, values.begin());
  ForEachLane(warp.active, [&](int lane) {
    int step = lanes(3)[lane] & 31;
    int segment = lanes(4)[lane] >> 8 & 31;
    int bound = (lane & segment) | (lanes(4)[lane] & 31 & ~segment);
    int from = (lane & segment) | (step & ~segment);
    if (mode == Shuffle::kUp) from = lane - step;
    if (mode == Shuffle::kDown) from = lane + step;
    if (mode == Shuffle::kButterfly) from = lane ^ step;
    bool in_range = mode == Shuffle::kUp ? from >= bound : from <= bound;
    if (!in_range) from = lane;
    lanes(0)[lane] = (warp.active & lanes(5)[lane]) >> from & 1 ? values[from] : kUndefined;
    lanes(1)[lane] = in_range;
  });
}

enum class Vote : uint8_t { kAll, kAny, kUniform, kBallot };

void RunVote(const Instruction& instruction, Warp& warp) {
  auto lanes = [&](int i) { return LanesOf<uint32_t>(warp, instruction.slots[i]); };
  auto mode = static_cast<Vote>(instruction.immediate);
  uint32_t ayes = 0;
  ForEachLane(warp.active, [&](int lane) { ayes |= uint32_t{lanes(1)[lane] != 0} << lane; });
  ForEachLane(warp.active, [&](int lane) {
    uint32_t members = warp.active & lanes(5)[lane];
    uint32_t result = ayes & members;
    if (mode == Vote::kAll) result = result == members;
    if (mode == Vote::kAny) result = result != 0;
    if (mode == Vote::kUniform) result = result == members || result == 0;
    lanes(0)[lane] = result;
  });
}

void EmitWarpWide(Decoder& decoder, Handler run, int mode,
                  std::initializer_list<Register> registers) {
  Register members = decoder.Value(decoder.operands().back(), false);
  if (mode < 0 || !decoder.Take("sync")) decoder.Reject();
  if (members.wide || std::ranges::any_of(registers, &Register::wide)) {
    decoder.Reject("has a register of the wrong size");
  }
  Instruction& instruction = decoder.Emit(run);
  std::ranges::transform(registers, instruction.slots.begin(), &Register::slot);
  instruction.slots.back() = members.slot;
  instruction.control = Control::kWarpWide;
  instruction.immediate = mode;
}

}  // namespace

bool DecodeWarpWide(Decoder& decoder) {
  std::string_view opcode = decoder.opcode();
  if (opcode == "shfl" && decoder.Take("b32")) {
    std::span<const Operand> operands = decoder.Operands(5);
    const std::vector<Operand>& both = operands[0].list;
    EmitWarpWide(decoder, RunShuffle, decoder.TakeOneOf({"up", "down", "bfly", "idx"}),
                 {decoder.Destination(both.empty() ? operands[0] : both[0], false),
                  both.empty() ? decoder.Temporary() : decoder.Destination(both.back(), false),
                  decoder.Value(operands[1], false), decoder.Value(operands[2], false),
                  decoder.Value(operands[3], false)});
  } else if (opcode == "vote") {
    decoder.TakeType();
    std::span<const Operand> operands = decoder.Operands(3);
    EmitWarpWide(decoder, RunVote, decoder.TakeOneOf({"all", "any", "uni", "ballot"}),
                 {decoder.Destination(operands[0], false), decoder.Value(operands[1], false)});
  } else if (opcode == "bar" && decoder.Take("warp")) {
    decoder.Operands(1);
    EmitWarpWide(decoder, [](const Instruction&, Warp&) {}, 0, {});
    decoder.kernel().synchronizes_warps = true;
  } else if ((opcode == "bar" || opcode == "barrier") && decoder.Take("sync")) {
    decoder.Take("cta");
    decoder.Take("aligned");
    decoder.Operands(1);
    decoder.Emit(nullptr).control = Control::kBarrier;
  } else {
    return false;
  }
  return true;
}

}  // namespace cuda_sim::ptx
