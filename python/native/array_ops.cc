// Ops that move elements.

#include "python/native/define.h"
#include "python/native/module.h"

namespace sluice::python {
namespace {

void BindShapes(nb::module_& module) {
  DefineOp(module, "identity", Identity, "x"_a);
  DefineOp(module, "shape_of", ShapeOf, "x"_a, "The sizes of `x` in this run, as an i64 vector.");
  DefineOp(module, "zeros_like", ZerosLike, "x"_a);
  DefineOp(module, "ones_like", OnesLike, "x"_a);
  DefineOp(module, "flatten", Flatten, "x"_a, "Joins all the axes but the first.");
  DefineOp(
      module, "reshape", [](Value x, const Shape& shape) { return Reshape(x, shape); }, "x"_a,
      "shape"_a, "One size may be -1. A name stands for the dimension of `x` that has it.");
  DefineOp(module, "size_along", SizeAlong, "x"_a, "axis"_a, "One of them, as an i64 scalar.");
  DefineOp(module, "ensure_shape", EnsureShape, "x"_a, "shape"_a,
           "`x`, which later ops may take to have this shape. A run fails if it has another.");
  DefineOp(module, "expand_dims", ExpandDims, "x"_a, "axis"_a);
  DefineOp(module, "squeeze", Squeeze, "x"_a, "axes"_a);
  DefineOp(module, "transpose", Transpose, "x"_a, "permutation"_a);
  DefineOp(module, "swap_axes", SwapAxes, "x"_a, "a"_a = -2, "b"_a = -1);
  DefineOp(
      module, "broadcast_to", [](Value x, const Dims& shape) { return BroadcastTo(x, shape); },
      "x"_a, "shape"_a);
  DefineOp(module, "tile", Tile, "x"_a, "repeats"_a);
}

void BindPieces(nb::module_& module) {
  DefineOp(module, "reverse", Reverse, "x"_a, "axis"_a);
  DefineOp(
      module, "split", [](Value x, int64_t axis, int count) { return Split(x, axis, count); },
      "x"_a, "axis"_a, "count"_a, "Into `count` equal parts.");
  DefineOp(module, "concat", Concat, "parts"_a, "axis"_a);
  DefineOp(module, "stack", Stack, "parts"_a, "axis"_a = 0);
  DefineOp(module, "pad", Pad, "x"_a, "low"_a, "high"_a, "value"_a = 0);
  DefineOp(module, "mirror_pad", MirrorPad, "x"_a, "low"_a, "high"_a, "mirror"_a);
  DefineOp(
      module, "gather",
      [](const Operand& x, const Operand& indices, int64_t axis, int64_t batch_axes) {
        return Gather(x, indices, {axis, batch_axes});
      },
      "x"_a, "indices"_a, nb::kw_only(), "axis"_a = 0, "batch_axes"_a = 0,
      "Replaces an axis of `x` by the axes of `indices`.");
  DefineOp(
      module, "scatter",
      [](const Operand& x, const Operand& indices, const Operand& updates, Combine combine,
         int64_t axis) { return Scatter(x, indices, updates, ScatterOptions{axis, combine}); },
      "x"_a, "indices"_a, "updates"_a, "combine"_a = "replace", nb::kw_only(), "axis"_a = 0,
      "`x`, with `updates[i]` combined into `x[indices[i]]` for each i in turn.");
  DefineOp(module, "gather_along", GatherAlong, "x"_a, "indices"_a, "axis"_a,
           "With an index for each element.");
  DefineOp(module, "dynamic_slice", DynamicSlice, "x"_a, "axis"_a, "start"_a, "size"_a);
  DefineOp(module, "dynamic_update_slice", DynamicUpdateSlice, "x"_a, "axis"_a, "start"_a,
           "update"_a);
  DefineOp(module, "nonzero", NonZero, "x"_a, "The coordinates, as i64[count, rank].");
  DefineOp(module, "boolean_mask", BooleanMask, "x"_a, "mask"_a);
  DefineOp(module, "one_hot", OneHot, "indices"_a, "depth"_a, "dtype"_a = "f32");
  DefineOp(module, "positions", Positions, "x"_a, "axis"_a,
           "The i64 positions 0, 1, 2, ... along an axis of `x`.");
}

void BindImages(nb::module_& module) {
  DefineOp(
      module, "resize",
      [](Value x, const Dims& sizes, Interpolation interpolation, PixelGrid grid) {
        return Resize(x, sizes, {interpolation, grid});
      },
      "x"_a, "sizes"_a, nb::kw_only(), "interpolation"_a = "linear", "grid"_a = "centres");
  DefineOp(module, "space_to_depth", SpaceToDepth, "x"_a, "block"_a);
  DefineOp(module, "depth_to_space", DepthToSpace, "x"_a, "block"_a);
  const LocalResponseOptions defaults;
  DefineOp(
      module, "local_response_normalization",
      [](Value x, int64_t radius, double bias, double alpha, double beta) {
        return LocalResponseNormalization(x, {radius, bias, alpha, beta});
      },
      "x"_a, nb::kw_only(), "radius"_a = defaults.radius, "bias"_a = defaults.bias,
      "alpha"_a = defaults.alpha, "beta"_a = defaults.beta);
}

}  // namespace

void BindArrayOps(nb::module_& module) {
  BindShapes(module);
  BindPieces(module);
  BindImages(module);
}

}  // namespace sluice::python
