// What convolution, pooling and their gradients share. Sizes here have their channels last.

#pragma once

#include "importers/common/windows.h"

namespace sluice::tensorflow {

// An input of `rank` dimensions, with its channels last.
Value Image(const Expansion& op, size_t input, int rank, std::string_view role);

// The sizes of such an image, which are the elements of an input.
Sizes ImageSizes(const Expansion& op, size_t input, int rank);

// The spatial entries of a setting that has one for every axis, and `neutral` for batch and
// channels.
Dims SpatialEntries(const Expansion& op, const Dims& per_axis, int rank, std::string_view name,
                    int64_t neutral = 1);

// From the attributes for padding and dilation.
WindowOptions WindowOptionsOf(const Expansion& op, const Dims& strides, int rank);

// Marks one tap in each window of the patches: the first of the largest that are inside the image.
Value IsFirstLargest(const Expansion& op, const Windows& windows, Value patches, Value is_inside);

}  // namespace sluice::tensorflow
