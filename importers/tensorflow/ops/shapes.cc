// Ops that ask for shapes, compute with them, or make tensors from them.

#include <algorithm>
#include <cmath>

#include "core/elements.h"
#include "importers/common/arithmetic.h"
#include "importers/tensorflow/ops/arguments.h"
#include "importers/tensorflow/ops/registry.h"
#include "ops/array.h"
#include "ops/by_sizes.h"
#include "ops/primitives/math.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/type_rules.h"
#include "ops/ranges.h"

namespace sluice::tensorflow {
namespace {

Values ExpandShape(const Expansion& op) {
  Values shapes;
  for (const Value x : op.inputs) shapes.push_back(IndexVector(op, SizesOf(x), "out_type"));
  return shapes;
}

Value ExpandSize(const Expansion& op) {
  return Reshape(IndexVector(op, {ElementCount(SizesOf(op[0]))}, "out_type"), {});
}

Value ExpandReshape(const Expansion& op) {
  Sizes sizes = SymbolicIntegers(op, 1, "the shape");
  // Beside a zero, TensorFlow settles the open dimension by leaving out the zeros on both sides.
  if (std::ranges::count(sizes, Size(0)) > 0 && std::ranges::count(sizes, Size(-1)) == 1) {
    const auto volume = [](Dims dims) {
      std::erase_if(dims, [](int64_t size) { return size == 0 || size == -1; });
      return ElementCount(dims);
    };
    std::ranges::replace(sizes, Size(-1), volume(SizesOf(op[0])) / volume(sizes));
  }
  return Reshape(op[0], sizes);
}

Value ExpandSqueeze(const Expansion& op) {
  Dims axes = op.attributes.GetOr("squeeze_dims", Dims());
  if (axes.empty()) {
    axes = AxisRange(0, op[0].rank());
    std::erase_if(axes, [&](int64_t axis) { return SizeAt(op[0], axis) != 1; });
  }
  return Squeeze(op[0], axes);
}

Value ExpandInvertPermutation(const Expansion& op) {
  const Dims permutation = KnownIntegers(op, 0, "the permutation");
  Dims inverse(permutation.size(), -1);
  for (int64_t i = 0; i < std::ssize(permutation); ++i) {
    const int64_t place = permutation[i];
    if (place < 0 || place >= std::ssize(inverse) || inverse[place] != -1) {
      Fail("invalid-argument", "%s is not a permutation", ToString(permutation));
    }
    inverse[place] = i;
  }
  return IndexVector(op, inverse, "T");
}

Value ExpandFill(const Expansion& op) {
  if (SizesOf(op[1]) != Dims{1}) OfRank(op[1], 0, "the value");
  return BroadcastToSizes(Reshape(op[1], {}), KnownSizes(op, 0));
}

// How many steps lie between the ends, or -1 if they lead away.
int64_t StepCount(const Tensor& start, const Tensor& limit, const Tensor& step) {
  if (IsFloat(start.dtype())) {
    // Rounded as the type itself would, since the count can turn on the last bit.
    const auto rounded = [&](double x) {
      return Elements<double>(Tensor(x).Cast(start.dtype()))[0];
    };
    const double distance = rounded(Elements<double>(limit)[0] - Elements<double>(start)[0]);
    const double count = rounded(distance / Elements<double>(step)[0]);
    return count >= 0 && count <= kMaxElements ? std::llround(std::ceil(count)) : -1;
  }
  if (Elements<int64_t>(step)[0] == 0) return -1;
  const int64_t count = IntegerStepCount(Elements<int64_t>(start)[0], Elements<int64_t>(limit)[0],
                                         Elements<int64_t>(step)[0]);
  return count <= kMaxElements && (count > 0 || start.IdenticalTo(limit)) ? count : -1;
}

Value ExpandRange(const Expansion& op) {
  const auto is_open = [&](Value x) {
    return IsSignedInteger(x.dtype()) && x.rank() == 0 && !AreConstant(op.KnownSymbolically(x));
  };
  if (std::ranges::any_of(op.inputs, is_open)) {
    const Value range = IntegerRange(op, OfRank(op[0], 0, "the start"),
                                     OfRank(op[1], 0, "the limit"), OfRank(op[2], 0, "the step"));
    // An empty one may be an error here.
    if (SizeAt(range, 0) > 0) return range;
  }
  const Tensor start = op.Known(OfRank(op[0], 0, "the start"));
  const Tensor limit = op.Known(OfRank(op[1], 0, "the limit"));
  const Tensor step = op.Known(OfRank(op[2], 0, "the step"));
  const int64_t count = StepCount(start, limit, step);
  if (count < 0) {
    Fail("invalid-argument", "steps of %s do not lead from %s to %s, or take more than 2^40",
         ElementToString(step, 0), ElementToString(start, 0), ElementToString(limit, 0));
  }
  return Progression(op.Constant(start), op.Constant(step), count);
}

Value ExpandLinSpace(const Expansion& op) {
  const Value start = OfRank(op[0], 0, "the start");
  const Value stop = OfRank(op[1], 0, "the stop");
  const int64_t count = KnownInteger(op, 2, "the count");
  if (count < 1) Fail("invalid-argument", "the count %d is not positive", count);
  if (count == 1) return ExpandDims(start, 0);
  const Value first = AtLeastF32(start);
  const Value spaced = Progression(first, (AtLeastF32(stop) - first) / (count - 1), count);
  return Where(Equal(primitive::Iota(op.store, count), count - 1), stop,
               Cast(spaced, stop.dtype()));
}

Value ExpandBroadcastArgs(const Expansion& op) {
  return IndexVector(op, BroadcastShapes(KnownSizes(op, 0), KnownSizes(op, 1)).symbolic_sizes(),
                     "T");
}

// For each of two shapes, the axes over which a broadcast result's gradient is summed.
Values ExpandBroadcastGradientArgs(const Expansion& op) {
  const std::vector<Shape> shapes = {KnownSizes(op, 0), KnownSizes(op, 1)};
  const int rank = BroadcastShapes(shapes[0], shapes[1]).rank();
  Values results;
  for (const Shape& shape : shapes) {
    Dims axes = shapes[0] == shapes[1] ? Dims() : AxisRange(0, rank);
    std::erase_if(axes, [&](int64_t axis) {
      return rank - axis <= shape.rank() && shape[axis - rank].symbolic_size() != 1;
    });
    results.push_back(IndexVector(op, axes, "T"));
  }
  return results;
}

// Where each part of a concatenation starts.
Values ExpandConcatOffset(const Expansion& op) {
  const Sizes first = KnownSizes(op, 1);
  const int axis = NormalizeAxis(KnownInteger(op, 0, "the axis"), static_cast<int>(first.size()));
  Sizes offset(first.size(), 0);
  Values offsets;
  for (size_t i = 1; i < op.inputs.size(); ++i) {
    const Sizes sizes = KnownSizes(op, i);
    if (WithDim(sizes, axis, 0) != WithDim(first, axis, 0)) {
      Fail("shape-mismatch", "the parts do not line up: %s and %s", ToString(first),
           ToString(sizes));
    }
    offsets.push_back(IndexVector(op, offset, "shape_type"));
    offset[axis] += sizes[axis];
  }
  return offsets;
}

const bool kRegistered = RegisterTensorFlowOps({
    {"Shape", "T -> out_type=i32", ExpandShape},
    {"ShapeN", "N*T -> N*out_type=i32", ExpandShape},
    {"Size", "T -> out_type=i32", ExpandSize},
    {"Rank", "T -> i32", [](const Expansion& op) { return op.Constant(op[0].rank()); }},

    {"Reshape", "T, Tshape -> T", ExpandReshape},
    {"Squeeze", "T -> T", ExpandSqueeze},
    {"ExpandDims", "T, Tdim -> T",
     [](const Expansion& op) { return ExpandDims(op[0], KnownInteger(op, 1, "the axis")); }},
    {"Transpose", "T, Tperm -> T",
     [](const Expansion& op) { return Transpose(op[0], KnownIntegers(op, 1, "the permutation")); }},
    {"BroadcastTo", "T, Tidx -> T",
     [](const Expansion& op) { return BroadcastToSizes(op[0], KnownSizes(op, 1)); }},
    {"Tile", "T, Tmultiples -> T",
     [](const Expansion& op) {
       return TileBySizes(op[0], SymbolicIntegers(op, 1, "the multiples"));
     }},

    {"Fill", "index_type, T -> T", ExpandFill},
    {"ZerosLike", "T -> T", [](const Expansion& op) { return ZerosLike(op[0]); }},
    {"OnesLike", "T -> T", [](const Expansion& op) { return OnesLike(op[0]); }},
    {"Range", "Tidx, Tidx, Tidx -> Tidx", ExpandRange},
    {"LinSpace", "T, T, Tidx -> T", ExpandLinSpace},

    {"InvertPermutation", "T -> T", ExpandInvertPermutation},
    {"BroadcastArgs", "T, T -> T", ExpandBroadcastArgs},
    {"BroadcastGradientArgs", "T, T -> r0:T, r1:T", ExpandBroadcastGradientArgs},
    {"ConcatOffset", "i32, N*shape_type -> N*shape_type", ExpandConcatOffset},
});

}  // namespace
}  // namespace sluice::tensorflow
