#pragma once

#include "frontend/attributes.h"
#include "ops/data/features.h"
#include "ops/data/file_formats.h"

namespace sluice::data {

// Lists the images, and sets the attributes `files`, `channels`, and perhaps `labels` and `size`.
std::vector<FeatureType> DescribeImages(const std::filesystem::path& folder,
                                        const ImageFolderOptions& options, Attributes& attributes);

// Throws unless images can be given these sizes, if any, and channels.
void CheckImageLayout(const Dims& size, int64_t channels);

}  // namespace sluice::data
