// The Python dictionary that describes the array in a .npy file.

#pragma once

#include <string>
#include <string_view>

#include "core/shape.h"

namespace sluice {

struct NpyHeader {
  DType dtype = DType::kUnknown;
  Dims dims;
  bool big_endian = false;
  bool fortran_order = false;
  // Strings all take this many bytes, and end in zeros if they are shorter.
  int64_t string_bytes = 0;
  bool is_utf32 = false;
};

// Throws `Error`, with a message that leaves naming the file to the caller.
NpyHeader ParseNpyHeader(std::string_view text);

// For a little-endian array in C order.
std::string FormatNpyHeader(const NpyHeader& header);

}  // namespace sluice
