// Softmax and its relatives, and normalisation with given parameters.

#pragma once

#include "frontend/value.h"

namespace sluice {

Value Softmax(Value x, int64_t axis = -1, Location location = Location::current());
Value LogSoftmax(Value x, int64_t axis = -1, Location location = Location::current());

// The loss of each row of `logits`[..., classes]. `labels` are class numbers, [...], or
// probabilities with the shape of the logits. They never broadcast.
Value SoftmaxCrossEntropy(Value logits, Operand labels, Location location = Location::current());

struct CrossEntropyOptions {
  int64_t ignored_label;  // Such as -100, or that of padding.
};

// With class numbers. A row that has the ignored one has a loss of zero, and no gradient.
Value SoftmaxCrossEntropy(Value logits, Operand labels, CrossEntropyOptions options,
                          Location location = Location::current());
// The mean over the other rows, or zero if there are none.
Value MeanSoftmaxCrossEntropy(Value logits, Operand labels, CrossEntropyOptions options,
                              Location location = Location::current());

// (x - mean) / sqrt(variance + epsilon) * scale + offset, where all broadcast against `x`.
Value BatchNormalization(Value x, Operand mean, Operand variance, Operand scale, Operand offset,
                         double epsilon = 1e-3, Location location = Location::current());

// The same with the mean and variance of each row along the last axis.
Value LayerNormalization(Value x, Operand scale, Operand offset, double epsilon = 1e-5,
                         Location location = Location::current());

// The same for each example of `x`[batch, ..., channels], and each of so many runs of its channels.
Value GroupNormalization(Value x, int64_t groups, Operand scale, Operand offset,
                         double epsilon = 1e-5, Location location = Location::current());

// x / sqrt(mean(x^2) + epsilon) * scale, with the mean of each row along the last axis.
Value RmsNormalization(Value x, Operand scale, double epsilon = 1e-6,
                       Location location = Location::current());

}  // namespace sluice
