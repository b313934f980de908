// Writes the tables that checkpoints' indexes are, sound or not.

#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace sluice {

using TableRows = std::map<std::string, std::string>;

inline constexpr std::string_view kTableMagic = "\x57\xfb\x80\x8b\x24\x75\x47\xdb";

// As protobuf and these tables write a number.
std::string Varint(uint64_t number);

// With the byte that tells its compression, but without a checksum.
std::string BlockOf(const TableRows& rows, bool compressed);

// A whole file with this one block.
std::string TableOfBlock(std::string_view block);

// The end of a file whose list of blocks is said to be there.
std::string TableFooter(uint64_t offset, uint64_t size);

}  // namespace sluice
