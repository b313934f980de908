// The decoder of each format. Each gives the channels that it can, and `DecodeImage` the rest.

#pragma once

#include <string_view>

#include "core/diagnostics/error.h"
#include "ops/images/decoding.h"

namespace sluice::images {

Tensor DecodeJpeg(std::string_view file, const ImageOptions& options);
Tensor DecodePng(std::string_view file, const ImageOptions& options);
// u8[frames, height, width, 3].
Tensor DecodeGif(std::string_view file, bool only_first);
Tensor DecodeWebp(std::string_view file);
Tensor DecodeBmp(std::string_view file);
Tensor DecodeNetpbm(std::string_view file);

// Throws if an image of these sizes is past the limit.
void CheckSize(DType dtype, const Dims& dims);
// The same, and it gives the memory.
Tensor NewImage(DType dtype, const Dims& dims);

// `row` is the first that could not be decoded, or negative if the damage is before them all.
[[noreturn]] void FailAsDamaged(std::string_view format, int64_t row, std::string_view reason);

}  // namespace sluice::images
