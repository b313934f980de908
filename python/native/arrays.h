// Between tensors and the arrays of NumPy, and of any library that speaks DLPack.

#pragma once

#include "python/native/errors.h"

namespace sluice::python {

// A tensor over the memory of `object`, lent for one call. An array that is not dense and row-major
// is copied. Numbers and lists take the type `wanted`, if that is known.
//
// Memory on a GPU is borrowed through `session`, and is an error without one.
Tensor Lend(nb::handle object, DType wanted, const Session* session, const Origin& origin);

// A NumPy array that owns the tensor's memory, or a `DeviceArray` if the tensor is on a GPU. One
// that grows in place gives a read-only view, which `Lend` knows again.
nb::object ToArray(Tensor tensor);

// NumPy's name for the type, or for f32 in place of bf16, which NumPy lacks.
std::string NumpyName(DType dtype);

using IntTuple = nb::typed<nb::tuple, int, nb::ellipsis>;
IntTuple ToTuple(const Dims& numbers);

}  // namespace sluice::python
