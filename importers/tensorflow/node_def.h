#pragma once

#include "importers/tensorflow/records.h"
#include "importers/tensorflow/schema.pb.h"

namespace sluice::tensorflow {

ElementType ReadType(int code);
// Throws for sizes that are impossible.
Shape ReadShape(const schema::TensorShape& shape);

// An attribute that cannot be read becomes the record's defect. If there are `contents`, they stand
// for the `tensor_content` of each attribute.
NodeRecord ReadNodeDef(const schema::NodeDef& node,
                       std::span<const std::string_view> contents = {});

// From all their lengths, then `gap` bytes of something else, then all their bytes.
Tensor UnpackStrings(const Dims& sizes, std::string_view bytes, size_t gap);

}  // namespace sluice::tensorflow
