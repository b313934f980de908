// The types of 2, 4 and 8 bits that only weights have. Such a weight is read into a type of
// Sluice's that holds all its values: i8 for integers, and f16 or bf16 for floats.

#pragma once

#include <cstdint>

#include "importers/onnx/recorded/records.h"

namespace sluice::onnx {

// By its number in `TensorProto.DataType`. Zero for any other type.
int NarrowBits(int64_t type);

// `bytes` has the first element of each in its lowest bits.
Tensor WidenCodes(int64_t type, const Tensor& bytes, const Dims& dims);

// Gives a defect to each node that would mean something else on the wider type, and to each such
// weight that is an output.
void GuardNarrowWeights(GraphRecord& graph, std::map<std::string, int64_t> types);

}  // namespace sluice::onnx
