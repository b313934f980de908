// What the classifiers and regressors of `ai.onnx.ml` share: their input, their lists of numbers,
// and the way from scores to outputs.

#pragma once

#include <string>
#include <vector>

#include "importers/onnx/ops/invocation.h"

namespace sluice::onnx {

// The first input as a matrix of f32 or f64, with a row for each sample. A vector is one sample.
Value Samples(const Invocation& op);

// An attribute that is a list of floats or a tensor, or its twin that ends in `_as_tensor`.
std::vector<double> Numbers(const Invocation& op, const std::string& name);

// `list`, which is the attribute `name`, if it has that many entries.
template <typename T>
std::vector<T> OfLength(std::vector<T> list, int64_t count, std::string_view name) {
  if (std::ssize(list) == count) return list;
  Fail("invalid-node", "`%s` has %s, but needs %d", name, CountOf(std::ssize(list), "element"),
       count);
}

// The attribute as a matrix with a row for each of `rows` models, and a column for each feature of
// the samples `x`.
Value WeightsFor(const Invocation& op, const std::string& name, int64_t rows, Value x);

// `scores` plus the attribute, if it is set. It has one number for each column.
Value WithOffsets(const Invocation& op, Value scores, const std::string& name);

// In the order of `TreeEnsemble`'s numbers.
enum class Transform : uint8_t { kNone, kSoftmax, kLogistic, kSoftmaxZero, kProbit };

Transform TransformOf(const Invocation& op);
Value Transformed(Value scores, Transform transform);

// A classifier's outputs: the label of the first column with the most `votes`, and the transformed
// scores.
Values Classified(const Invocation& op, const Dims& labels, Value votes, Value scores);

}  // namespace sluice::onnx
