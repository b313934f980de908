// Both throw `Error`: "unsupported-dtype" for a tensor that is sound, and otherwise a message that
// speaks of the tensor as "it".

#pragma once

#include "core/tensor.h"
#include "importers/onnx/external_data.h"
#include "importers/onnx/schema.pb.h"

namespace sluice::onnx {

Tensor ReadTensor(const schema::TensorProto& proto, ExternalData& external);
Tensor ReadTensor(const schema::SparseTensorProto& proto, ExternalData& external);
// For a type of narrow_types.h.
Tensor ReadNarrowWeight(const schema::TensorProto& proto, ExternalData& external);

}  // namespace sluice::onnx
