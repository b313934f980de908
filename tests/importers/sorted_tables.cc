#include "tests/importers/sorted_tables.h"

#include <snappy.h>

#include <algorithm>

#include "core/io/checksum.h"

namespace sluice {
namespace {

std::string Word(uint32_t word) { return {reinterpret_cast<const char*>(&word), sizeof word}; }

std::string Sealed(std::string_view block) {
  return std::string(block) + Word(MaskedCrc32c(block));
}

}  // namespace

std::string Varint(uint64_t number) {
  std::string bytes;
  for (; number >= 0x80; number >>= 7U) bytes += static_cast<char>(number | 0x80U);
  return bytes + static_cast<char>(number);
}

std::string BlockOf(const TableRows& rows, bool compressed) {
  std::string block;
  for (std::string_view last; const auto& [key, value] : rows) {
    const size_t shared = std::ranges::mismatch(key, last).in1 - key.begin();
    block += Varint(shared) + Varint(key.size() - shared) + Varint(value.size());
    block += key.substr(shared) + value;
    last = key;
  }
  block += Word(0) + Word(1);
  if (!compressed) return block + '\0';
  std::string packed;
  snappy::Compress(block.data(), block.size(), &packed);
  return packed + '\1';
}

std::string TableOfBlock(std::string_view block) {
  const std::string data = Sealed(block);
  const std::string list = BlockOf({{"\xff", Varint(0) + Varint(block.size() - 1)}}, false);
  return data + Sealed(list) + TableFooter(data.size(), list.size() - 1);
}

std::string TableFooter(uint64_t offset, uint64_t size) {
  std::string places = Varint(0) + Varint(0) + Varint(offset) + Varint(size);
  places.resize(40);
  return places + std::string(kTableMagic);
}

}  // namespace sluice
