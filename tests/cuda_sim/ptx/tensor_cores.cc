// `mma`, for the shapes with 16 rows, 8 columns and 32 bytes of depth.

#include <algorithm>

#include "tests/cuda_sim/fault.h"
#include "tests/cuda_sim/narrow_floats.h"
#include "tests/cuda_sim/ptx/decoder.h"

namespace cuda_sim::ptx {
namespace {

enum class Format : uint8_t { kTf32, kF16, kBF16 };

// Where the fragments' registers start: the result's, A's, B's and C's.
constexpr size_t kA = 4;
constexpr size_t kB = 8;
constexpr size_t kC = 10;

template <Format F>
void Multiply(const Instruction& instruction, Warp& warp) {
  if (warp.active != kAllLanes) Fail(CUDA_ERROR_LAUNCH_FAILED, "not all of a warp reach an `mma`");
  const std::array<Slot, 14>& slots = warp.block->kernel.fragments[instruction.immediate];
  constexpr int kInWord = F == Format::kTf32 ? 1 : 2;
  std::array<std::array<float, 16>, 16> a{};
  std::array<std::array<float, 16>, 8> b{};
  const auto unpack = [&](std::array<float, 16>& row, int word, size_t fragment, int lane) {
    const uint32_t bits = LanesOf<uint32_t>(warp, slots[fragment])[lane];
    for (int i = 0; i < kInWord; ++i) {
      const auto half = static_cast<uint16_t>(bits >> (16 * i));
      float& term = row[(word * kInWord) + i];
      if (F == Format::kTf32) term = std::bit_cast<float>(bits & kTf32Bits);
      if (F == Format::kF16) term = std::bit_cast<Half>(half);
      if (F == Format::kBF16) term = std::bit_cast<BFloat>(half);
    }
  };
  for (int lane = 0; lane < kWarpSize; ++lane) {
    for (int i = 0; i < 4; ++i)
      unpack(a[(lane / 4) + (i % 2 * 8)], (lane % 4) + (i / 2 * 4), kA + i, lane);
    for (int i = 0; i < 2; ++i) unpack(b[lane / 4], (lane % 4) + (i * 4), kB + i, lane);
  }
  for (int lane = 0; lane < kWarpSize; ++lane) {
    std::array<float, 4> sums{};
    for (int i = 0; i < 4; ++i) {
      double sum = FromBits<float>(LanesOf<float>(warp, slots[kC + i])[lane]);
      for (int k = 0; k < 8 * kInWord; ++k)
        sum += double{a[(lane / 4) + (i / 2 * 8)][k]} * b[(lane % 4 * 2) + (i % 2)][k];
      sums[i] = static_cast<float>(sum);
    }
    for (int i = 0; i < 4; ++i) LanesOf<float>(warp, slots[i])[lane] = ToBits(sums[i]);
  }
}

}  // namespace

bool DecodeTensorCores(Decoder& decoder) {
  if (decoder.opcode() != "mma") return false;
  const int format = decoder.TakeOneOf({"tf32", "f16", "bf16"});
  for (const char* modifier :
       {"sync", "aligned", "row", "col", "f32", format == 0 ? "m16n8k8" : "m16n8k16"}) {
    if (format < 0 || !decoder.Take(modifier)) decoder.Reject();
  }
  std::vector<Slot> slots;
  for (const Operand& fragment : decoder.Operands(4)) {
    for (const Operand& operand : fragment.list)
      slots.push_back(decoder.Value(operand, false).slot);
  }
  std::array<Slot, 14>& fragments = decoder.kernel().fragments.emplace_back();
  if (slots.size() != fragments.size()) decoder.Reject("has fragments of the wrong sizes");
  std::ranges::copy(slots, fragments.begin());
  const Slot members = decoder.Constant(kAllLanes).slot;
  Instruction& instruction = decoder.Emit(
      std::array{Multiply<Format::kTf32>, Multiply<Format::kF16>, Multiply<Format::kBF16>}.at(
          format));
  instruction.slots.back() = members;
  instruction.control = Control::kWarpWide;
  instruction.immediate = std::ssize(decoder.kernel().fragments) - 1;
  return true;
}

}  // namespace cuda_sim::ptx
