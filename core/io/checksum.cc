#include "core/io/checksum.h"

#include <isa-l/crc.h>

#include <bit>

namespace sluice {

uint32_t Crc32c(std::string_view bytes) {
  constexpr size_t kMaxPiece = size_t{1} << 30U;  // The library counts in an `int`.
  uint32_t crc = ~0U;
  for (size_t done = 0; done < bytes.size(); done += kMaxPiece) {
    const std::string_view piece = bytes.substr(done, kMaxPiece);
    crc = crc32_iscsi(reinterpret_cast<unsigned char*>(const_cast<char*>(piece.data())),
                      static_cast<int>(piece.size()), crc);
  }
  return ~crc;
}

uint32_t Crc32c(std::span<const std::byte> bytes) {
  return Crc32c(std::string_view(reinterpret_cast<const char*>(bytes.data()), bytes.size()));
}

uint32_t MaskedCrc32c(std::string_view bytes) { return std::rotr(Crc32c(bytes), 15) + 0xa282ead8U; }

}  // namespace sluice
