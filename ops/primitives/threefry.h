// Threefry-2x32 with 20 rounds (Salmon et al., "Parallel random numbers: as easy as 1, 2, 3").

#pragma once

#include <array>
#include <bit>
#include <cstdint>

namespace sluice {

// Written over any arithmetic on 32-bit words, so that generated code shares the schedule.
template <typename Word, typename Arithmetic>
std::array<Word, 2> ThreefryRounds(const std::array<Word, 2>& key, std::array<Word, 2> x,
                                   const Arithmetic& on) {
  constexpr std::array kRotations = {13, 15, 26, 6, 17, 29, 16, 24};
  constexpr uint32_t kParity = 0x1BD11BDA;
  const std::array<Word, 3> keys = {key[0], key[1],
                                    on.Xor(on.Xor(key[0], key[1]), on.Number(kParity))};
  const auto inject = [&](uint32_t count) {
    x = {on.Add(x[0], keys[count % 3]),
         on.Add(x[1], on.Add(keys[(count + 1) % 3], on.Number(count)))};
  };
  inject(0);
  for (uint32_t round = 0; round < 20; ++round) {
    x[0] = on.Add(x[0], x[1]);
    x[1] = on.Xor(on.Rotate(x[1], kRotations[round % 8]), x[0]);
    if (round % 4 == 3) inject((round / 4) + 1);
  }
  return x;
}

// The first word of each pair is the low half.
inline uint64_t Threefry(uint64_t key, uint64_t counter) {
  struct OnHost {
    static uint32_t Number(uint32_t number) { return number; }
    static uint32_t Add(uint32_t a, uint32_t b) { return a + b; }
    static uint32_t Xor(uint32_t a, uint32_t b) { return a ^ b; }
    static uint32_t Rotate(uint32_t word, int bits) { return std::rotl(word, bits); }
  };
  const auto halves = [](uint64_t bits) {
    return std::array{static_cast<uint32_t>(bits), static_cast<uint32_t>(bits >> 32U)};
  };
  const auto [low, high] = ThreefryRounds(halves(key), halves(counter), OnHost());
  return (uint64_t{high} << 32U) | low;
}

}  // namespace sluice
