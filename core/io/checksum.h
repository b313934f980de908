#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace sluice {

// CRC-32C (Castagnoli).
uint32_t Crc32c(std::string_view bytes);
uint32_t Crc32c(std::span<const std::byte> bytes);

// The same, scrambled as TensorFlow's checkpoints, records and event files store it.
uint32_t MaskedCrc32c(std::string_view bytes);

}  // namespace sluice
