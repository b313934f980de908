// What the ops that the host computes share. Each function throws if its argument does not fit.
// `role` names that in a message, as in "the separator".

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ops/strings/text.h"

namespace sluice::tensorflow {

const std::string& ScalarText(const Tensor& tensor, std::string_view role);
int64_t ScalarInteger(const Tensor& tensor, std::string_view role);
Dims IntegersOf(const Tensor& tensor);

// A list attribute. A file leaves out one that is empty, or does not say what it is a list of.
std::vector<std::string> TextsOf(const Attributes& attributes, std::string_view name);
std::vector<DType> DTypesOf(const Attributes& attributes, std::string_view name);

// The lengths of the rows that `splits` divides `total` values into.
Dims LengthsFromSplits(const Tensor& splits, int64_t total);
// The same from the row of each value, which must be in order and below `rows`.
Dims LengthsFromRowIds(const Dims& ids, int64_t rows);
// The first column of a sparse tensor's indices, of which there must be `count`.
Dims RowIdsOf(const Tensor& indices, int64_t count);

// The indices, values and shape of the sparse tensor whose rows are filled from the left. Each item
// of `levels` has the lengths of the rows along one more axis.
std::vector<Tensor> AsSparse(const std::vector<Dims>& levels, Tensor values);

// Rows of `x`, at positions that the host has worked out. Gradients pass through it.
Value TakeRows(Value x, const Dims& positions);

}  // namespace sluice::tensorflow
