// The primitives that are not element-wise. Only expansions use them: they take known shapes and
// axes in [0, rank), in the one form that is simplest for a back end. The element-wise ones are
// public, in ops/primitives/math.h.

#pragma once

#include <string>
#include <vector>

#include "core/sizes/names.h"
#include "frontend/op_def.h"
#include "ops/primitives/attributes.h"

namespace sluice::primitive {

// Integer division that cannot fail: a zero divisor gives zero.
Value Div(Value a, Value b);
Value Rem(Value a, Value b);

// 64 random bits for each pair of a u64 key and a u64 counter.
Value RandomBits(Value key, Value counter);

// `number` in every element of a value like `model`, or of another shape.
Value Filled(Value model, const Tensor& number);
Value Filled(Value model, const Tensor& number, const Sizes& shape);
// Whether `x` was made as all zeros.
bool IsZeros(Value x);
// Undoes a broadcast from `shape` by summing.
Value SumTo(Value x, const Sizes& shape);

// i64[count]: 0, 1, 2, ...
Value Iota(NodeStore& store, Size count);
// A size as a scalar, and several as a vector. An open one is read when the program runs.
Value SizeValue(NodeStore& store, Size size, DType dtype = kI64);
Value SizesValue(NodeStore& store, const Sizes& sizes, DType dtype = kI64);
// Of the graph and the element type of `model`.
Value SizeLike(Value model, Size size);
// Its `kSizeValueAttr` is a list of the one size.
const OpDef& SizeOp();

Value Reshape(Value x, const Sizes& shape);
Value Broadcast(Value x, const Sizes& shape);
// Axis i of the result is axis permutation[i] of `x`.
Value Transpose(Value x, Dims permutation);
// result[i] = x[starts + i * strides]. Strides may be negative.
Value Slice(Value x, const Sizes& starts, Dims strides, const Sizes& shape);
Value Pad(Value x, Value scalar, Dims low, const Sizes& high);
Value Concat(const std::vector<Value>& parts, int64_t axis);

// Replaces `axis` by two: result[.., p, k, ..] = x[.., p * stride + k * dilation, ..].
Value Windows(Value x, int64_t axis, int64_t size, int64_t stride, int64_t dilation);
// Its adjoint: sums axes `axis` and `axis + 1` back into one of `extent` elements.
Value OverlapAdd(Value x, int64_t axis, Size extent, int64_t stride, int64_t dilation);

// result[b, o, j, i] = x[b, o, indices[b, j], i]. The i64 indices are clamped into range.
Value Gather(Value x, Value indices);

// `x`[n, i], with updates[j, i] combined into row indices[j], in order of j. The i64 indices that
// are out of range are skipped.
Value Scatter(Value x, Value indices, Value updates, Combine combiner);

// Reduced axes stay, with size 1. Sums of floats may be formed in any order, and in higher
// precision.
Value Reduce(Value x, Combine combiner, Dims axes);
// Of a tensor of bools, as a scalar.
Value AllTrue(Value x);
// The i64 position of the first maximum or minimum. NaN counts as both.
Value ArgReduce(Value x, Combine combiner, int64_t axis);
// Running totals along the middle axis of `x`[o, n, i].
Value Cumulative(Value x, Combine combiner);
// The i64 positions that sort each row of a matrix. It is stable, and NaN is the largest.
Value ArgSort(Value x, bool descending);

// [b, m, k] times [b, k, n].
Value MatMul(Value a, Value b);

struct ConvolutionGeometry {
  Dims strides;
  Dims dilations;
  Dims low;  // Zeros around the input.
  Dims high;
  int64_t groups = 1;
};
// `x`[n, spatial..., c] with `filter`[window..., c / groups, outputs].
Value Convolution(Value x, Value filter, const ConvolutionGeometry& geometry);

// Fails the run unless a scalar bool holds. The message ends with the values of `data`.
void Assert(Value condition, const std::string& code, const std::string& message,
            const std::vector<Value>& data = {});
// Fails the run, naming the first offender, unless all indices are in [0, limit).
void AssertInRange(Value indices, Size limit);

// Hands the session a line of `message` and the values of `data`. Its evaluation gives the line.
void Print(NodeStore& store, const std::string& message, const std::vector<Value>& data);

// How many times a dilated window fits in `extent`.
Size WindowPositions(Size extent, int64_t size, int64_t stride, int64_t dilation);

}  // namespace sluice::primitive
