#pragma once

#include <cstdint>

#include "core/dtype.h"

namespace sluice::onnx {

// The type with this number in `TensorProto.DataType`. Throws, naming it, if Sluice has none.
DType ElementType(int64_t number);

// By one of the names that `CastMap` has for them.
DType ElementTypeCalled(std::string_view cast);

}  // namespace sluice::onnx
