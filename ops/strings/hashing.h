// Hashes that never change, since trained models depend on their values.

#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace sluice {

// FarmHash's `Fingerprint64`.
uint64_t FarmFingerprint(std::string_view text);
// SipHash-2-4.
uint64_t SipHash(const std::array<uint64_t, 2>& key, std::string_view text);
// MurmurHash64A.
uint64_t MurmurHash(uint64_t seed, std::string_view text);

// The hash of a sequence, from that of its start and that of its last item: MurmurHash64A of that
// one word, with the length left out.
uint64_t ExtendHash(uint64_t start, uint64_t item);

}  // namespace sluice
