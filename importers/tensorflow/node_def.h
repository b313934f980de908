#pragma once

#include "importers/tensorflow/records.h"
#include "importers/tensorflow/schema.pb.h"

namespace sluice::tensorflow {

ElementType ReadType(int code);
// These two throw for sizes that are impossible, or that the bytes do not fill.
Shape ReadShape(const schema::TensorShape& shape);
Tensor FromBytes(DType dtype, const Dims& sizes, std::string_view bytes);

// An attribute that cannot be read becomes the record's defect. If there are `contents`, they stand
// for the `tensor_content` of each attribute.
NodeRecord ReadNodeDef(const schema::NodeDef& node,
                       std::span<const std::string_view> contents = {});

}  // namespace sluice::tensorflow
