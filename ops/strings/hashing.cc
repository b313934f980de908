#include "ops/strings/hashing.h"

#include <farmhash.h>
#include <highwayhash/sip_hash.h>

#include <cstring>

namespace sluice {
namespace {

constexpr uint64_t kMultiplier = 0xc6a4'a793'5bd1'e995;

uint64_t Spread(uint64_t x) { return x ^ (x >> 47U); }
uint64_t Absorb(uint64_t state, uint64_t word) {
  return (state ^ (Spread(word * kMultiplier) * kMultiplier)) * kMultiplier;
}
uint64_t Finish(uint64_t state) { return Spread(Spread(state) * kMultiplier); }

// Up to eight bytes, the first being the lowest.
uint64_t WordOf(std::string_view bytes) {
  uint64_t word = 0;
  std::memcpy(&word, bytes.data(), bytes.size());
  return word;
}

}  // namespace

uint64_t FarmFingerprint(std::string_view text) {
  return util::Fingerprint64(text.data(), text.size());
}

uint64_t SipHash(const std::array<uint64_t, 2>& key, std::string_view text) {
  return highwayhash::SipHash({key[0], key[1]}, text.data(), text.size());
}

uint64_t MurmurHash(uint64_t seed, std::string_view text) {
  uint64_t state = seed ^ (text.size() * kMultiplier);
  for (; text.size() >= 8; text.remove_prefix(8)) state = Absorb(state, WordOf(text.substr(0, 8)));
  return Finish(text.empty() ? state : (state ^ WordOf(text)) * kMultiplier);
}

uint64_t ExtendHash(uint64_t start, uint64_t item) {
  return Finish(Absorb(start ^ kMultiplier, item));
}

}  // namespace sluice
