#pragma once

#include "importers/tensorflow/records.h"
#include "importers/tensorflow/schema.pb.h"

namespace sluice::tensorflow {

ElementType ReadType(int code);
// These two throw for sizes that are impossible, or that the bytes do not fill.
Shape ReadShape(const schema::TensorShape& shape);
Tensor FromBytes(DType dtype, const Dims& sizes, std::string_view bytes);

// An attribute that cannot be read becomes the record's defect.
NodeRecord ReadNodeDef(const schema::NodeDef& node);

}  // namespace sluice::tensorflow
