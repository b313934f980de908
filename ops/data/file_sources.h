// The options of datasets of files, to and from the attributes of their nodes.

#pragma once

#include <filesystem>
#include <vector>

#include "core/io/files.h"
#include "frontend/attributes.h"
#include "ops/data/features.h"
#include "ops/data/file_formats.h"

namespace sluice::data {

std::vector<NamedTensor> ReadArrays(const Attributes& attributes);
// It reads no more of the files than it has to.
std::vector<FeatureType> RowTypesOfArrays(const Attributes& attributes);

// Both add what the types do not say, and give the types.
std::vector<FeatureType> DescribeCsv(const std::filesystem::path& first_file, CsvOptions options,
                                     Attributes& attributes);
std::vector<FeatureType> DescribeExamples(const std::vector<ExampleFeature>& features,
                                          Attributes& attributes);

CsvOptions CsvOptionsOf(const Attributes& attributes);
std::vector<ExampleFeature> ExampleFeaturesOf(const Attributes& attributes);

}  // namespace sluice::data
