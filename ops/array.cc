#include "ops/array.h"

#include <algorithm>
#include <deque>
#include <unordered_set>

#include "frontend/basic_ops.h"
#include "frontend/node.h"
#include "ops/by_sizes.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/type_rules.h"
#include "ops/shape_rules.h"
#include "ops/sizing.h"

namespace sluice {
namespace {

constexpr Attr<int64_t> kFillAttr("value");
constexpr Attr<int64_t> kFirstAxisAttr("a");
constexpr Attr<int64_t> kSecondAxisAttr("b");
constexpr Attr<Dims> kSourceAxesAttr("source_axes");
constexpr Attr<Dims> kAxesAttr("axes");
constexpr Attr<Dims> kPermutationAttr("permutation");
constexpr Attr<Sizes> kRepeatsAttr("repeats");
constexpr Attr<Sizes> kTargetAttr("shape");

// The product of some dimensions: a number, times those that are not known.
struct Volume {
  Size factor = 1;
  std::vector<Dim> unknown;
};

Volume VolumeOf(std::span<const Dim> dims) {
  Volume volume;
  Sizes sizes;
  for (const Dim& dim : dims) {
    if (dim.is_known()) {
      sizes.push_back(dim.symbolic_size());
    } else {
      volume.unknown.push_back(dim);
    }
  }
  volume.factor = ElementCount(sizes);
  return volume;
}

Dim AsDim(const Volume& volume) {
  if (volume.unknown.empty()) return volume.factor;
  return volume.unknown.size() == 1 && volume.factor == 1 ? volume.unknown[0] : Dim();
}

// `source_axes` has, for each named dimension of the target, the axis of `x` that it stands for.
Shape ReshapeRule(const Inference& op) {
  const TensorType& x = op[0];
  const auto& target = op.Get(kShapeAttr);
  const auto& source_axes = op.Get(kSourceAxesAttr);
  const auto fail = [&](const std::string& reason) {
    Fail("shape-mismatch", "cannot reshape %s to %s: %s", ToString(x), ToString(target), reason);
  };
  if (!target.has_rank()) fail("the new rank is not given");
  if (std::ranges::count(target.dims(), Dim()) > 1) fail("only one dimension may be left open");

  std::vector<Dim> dims = target.dims();
  for (size_t i = 0; i < dims.size(); ++i) {
    if (dims[i].name().empty()) continue;
    if (source_axes[i] < 0) fail("it has no dimension called `" + dims[i].name() + "`");
    dims[i] = x.shape[source_axes[i]];
  }
  if (!x.shape.has_rank()) return dims;

  const auto open = std::ranges::find(target.dims(), Dim()) - target.dims().begin();
  const bool has_open = open < target.rank();
  if (has_open) dims[open] = 1;
  Volume left = VolumeOf(x.shape.dims());
  const Volume given = VolumeOf(dims);
  bool cancels = true;
  for (const Dim& dim : given.unknown) {
    const auto match = std::ranges::find(left.unknown, dim);
    cancels &= match != left.unknown.end();
    if (match != left.unknown.end()) left.unknown.erase(match);
  }
  const bool divides = has_open && given.factor > 0 && left.factor % given.factor == 0;
  if (cancels && left.unknown.empty() && !(has_open ? divides : left.factor == given.factor)) {
    fail(has_open && given.factor == 0 ? "an empty shape leaves the open dimension undecided"
                                       : "the numbers of elements differ");
  }
  if (has_open) {
    dims[open] = cancels && divides ? AsDim({left.factor / given.factor, left.unknown}) : Dim();
  }
  return dims;
}

Shape FlattenRule(const Inference& op) {
  RequireMinimumRank(op[0], 1);
  if (!op[0].shape.has_rank()) return {Dim(), Dim()};
  return {op[0].shape[0], AsDim(VolumeOf(std::span(op[0].shape.dims()).subspan(1)))};
}

Shape ExpandDimsRule(const Inference& op) {
  if (!op[0].shape.has_rank()) return op[0].shape;
  std::vector<Dim> dims = op[0].shape.dims();
  dims.insert(dims.begin() + NormalizeAxis(op.Get(kAxisAttr), op[0].shape.rank() + 1), 1);
  return dims;
}

Shape SqueezeRule(const Inference& op) {
  const TensorType& x = op[0];
  if (!x.shape.has_rank()) return x.shape;
  const Dims axes = NormalizeAxes(op.Get(kAxesAttr), x.shape.rank());
  std::vector<Dim> dims;
  for (int axis = 0; axis < x.shape.rank(); ++axis) {
    if (std::ranges::count(axes, axis) == 0) {
      dims.push_back(x.shape[axis]);
    } else if (!Unify(x.shape[axis], 1)) {
      Fail("shape-mismatch", "cannot squeeze axis %d of %s: its size is not 1", axis, ToString(x));
    }
  }
  return dims;
}

const OpDef& kReshape = RegisterReshaping("Reshape", {kShapeAttr, kSourceAxesAttr}, ReshapeRule);
const OpDef& kFlatten = RegisterReshaping("Flatten", {}, FlattenRule);
const OpDef& kExpandDims = RegisterReshaping("ExpandDims", {kAxisAttr}, ExpandDimsRule);
const OpDef& kSqueeze = RegisterReshaping("Squeeze", {kAxesAttr}, SqueezeRule);

// An op that reorders axes, as `permutation` says for a given rank.
const OpDef& RegisterPermuting(const char* name, AttributeSpecs attributes,
                               Dims (*permutation)(int, const Attributes&)) {
  return RegisterComposite(
      name, std::move(attributes),
      [=](const Inference& op) {
        if (!op[0].shape.has_rank()) return op[0];
        std::vector<Dim> dims;
        for (const int64_t axis : permutation(op[0].shape.rank(), op.attributes)) {
          dims.push_back(op[0].shape[axis]);
        }
        return TensorType{op[0].dtype, dims};
      },
      [=](const Expansion& op) {
        return primitive::Transpose(op[0], permutation(op[0].rank(), op.attributes));
      });
}

const OpDef& kTranspose =
    RegisterPermuting("Transpose", {kPermutationAttr}, [](int rank, const Attributes& attributes) {
      const auto& permutation = attributes.Get(kPermutationAttr);
      if (std::ssize(permutation) != rank) {
        Fail("shape-mismatch", "the permutation %s does not fit %s", ToString(permutation),
             CountOf(rank, "dimension"));
      }
      return NormalizeAxes(permutation, rank);
    });

const OpDef& kSwapAxes = RegisterPermuting(
    "SwapAxes", {kFirstAxisAttr, kSecondAxisAttr}, [](int rank, const Attributes& attributes) {
      Dims permutation = AxisRange(0, rank);
      std::swap(permutation[NormalizeAxis(attributes.Get(kFirstAxisAttr), rank)],
                permutation[NormalizeAxis(attributes.Get(kSecondAxisAttr), rank)]);
      return permutation;
    });

const OpDef& kShapeOf = RegisterComposite(
    "ShapeOf", {}, [](const Inference& op) { return TensorType{kI64, {op[0].shape.rank()}}; },
    [](const Expansion& op) { return primitive::SizesValue(op.store, SizesOf(op[0])); });

const OpDef& kFillLike = RegisterComposite(
    "FillLike", {kFillAttr}, [](const Inference& op) { return op[0]; },
    [](const Expansion& op) {
      const Tensor value = Tensor(op.Get(kFillAttr)).Cast(op[0].dtype());
      return primitive::Broadcast(op.Constant(value), SizesOf(op[0]));
    });

const OpDef& kBroadcastTo = RegisterComposite(
    "BroadcastTo", {kTargetAttr},
    [](const Inference& op) {
      const Sizes shape = op.Get(kTargetAttr);
      ElementCount(shape);
      if (!MayAgree(BroadcastShapes(op[0].shape, shape), shape)) {
        Fail("shape-mismatch", "cannot broadcast %s to %s", ToString(op[0]), ToString(shape));
      }
      return TensorType{op[0].dtype, shape};
    },
    [](const Expansion& op) { return primitive::Broadcast(op[0], op.Get(kTargetAttr)); });

TensorType InferTile(const Inference& op) {
  const Sizes repeats = op.Get(kRepeatsAttr);
  if (op[0].shape.has_rank() && op[0].shape.rank() != std::ssize(repeats)) {
    Fail("shape-mismatch", "the repeats %s do not fit %s", ToString(repeats), ToString(op[0]));
  }
  ElementCount(repeats);
  std::vector<Dim> dims;
  for (int axis = 0; axis < std::ssize(repeats); ++axis) {
    dims.push_back(AsDim(VolumeOf(std::vector<Dim>{op[0].shape[axis], repeats[axis]})));
  }
  return {op[0].dtype, dims};
}

Value ExpandTile(const Expansion& op) {
  const Sizes repeats = op.Get(kRepeatsAttr);
  Sizes spaced;
  Sizes repeated;
  Sizes joined = SizesOf(op[0]);
  for (size_t axis = 0; axis < joined.size(); ++axis) {
    spaced.insert(spaced.end(), {1, joined[axis]});
    repeated.insert(repeated.end(), {repeats[axis], joined[axis]});
    joined[axis] *= repeats[axis];
  }
  return primitive::Reshape(primitive::Broadcast(primitive::Reshape(op[0], spaced), repeated),
                            joined);
}

const OpDef& kTile = RegisterComposite("Tile", {kRepeatsAttr}, InferTile, ExpandTile);

// The nearest value that has the dimension, among `x` and what it is computed from. Empty if none.
Value NearestWith(Value x, const Dim& dim) {
  std::unordered_set<ValueKey> seen;
  for (std::deque pending = {x}; !pending.empty(); pending.pop_front()) {
    const Value value = pending.front();
    if (std::ranges::count(value.shape().dims(), dim) > 0) return value;
    if (value.node() == nullptr) continue;
    for (const Value input : value.node()->inputs) {
      if (seen.insert(KeyOf(input)).second) pending.push_back(input);
    }
  }
  return {};
}

// Nothing unless `x` lacks a name of the shape, and all can be found behind it.
std::optional<Value> ReshapeByEarlierNames(Value x, const Shape& shape, Location location) {
  const auto is_lacking = [&](const Dim& dim) {
    return !dim.name().empty() && std::ranges::count(x.shape().dims(), dim) == 0;
  };
  if (std::ranges::none_of(shape.dims(), is_lacking)) return std::nullopt;
  std::vector<Operand> sizes;
  for (const Dim& dim : shape.dims()) {
    if (dim.name().empty()) {
      sizes.emplace_back(dim.size());
      continue;
    }
    const Value source = NearestWith(x, dim);
    if (source.node() == nullptr) return std::nullopt;
    const std::vector<Dim>& dims = source.shape().dims();
    sizes.emplace_back(SizeAlong(source, std::ranges::find(dims, dim) - dims.begin(), location));
  }
  return Reshape(x, sizes, location);
}

}  // namespace

Value Identity(Value x, Location location) { return Apply(IdentityOp(), {x}, {}, location); }

Value ShapeOf(Value x, Location location) { return Apply(kShapeOf, {x}, {}, location); }

Value ZerosLike(Value x, Location location) {
  return Apply(kFillLike, {x}, {{kFillAttr, int64_t{0}}}, location);
}

Value OnesLike(Value x, Location location) {
  return Apply(kFillLike, {x}, {{kFillAttr, int64_t{1}}}, location);
}

Value Reshape(Value x, const Shape& shape, Location location) {
  if (const std::optional<Value> result = ReshapeByEarlierNames(x, shape, location)) return *result;
  // Names are resolved now, as they are gone once the shapes are static.
  const std::vector<Dim>& declared = x.shape().dims();
  Dims source_axes;
  for (const Dim& dim : shape.dims()) {
    // Only names need it, and comparing symbolic sizes would tie those that agree by chance.
    const auto source = dim.name().empty() ? declared.end() : std::ranges::find(declared, dim);
    source_axes.push_back(source != declared.end() ? source - declared.begin() : -1);
  }
  return Apply(kReshape, {x}, {{kShapeAttr, shape}, {kSourceAxesAttr, source_axes}}, location);
}

Value Flatten(Value x, Location location) { return Apply(kFlatten, {x}, {}, location); }

Value ExpandDims(Value x, int64_t axis, Location location) {
  return Apply(kExpandDims, {x}, {{kAxisAttr, axis}}, location);
}

Value Squeeze(Value x, Dims axes, Location location) {
  return Apply(kSqueeze, {x}, {{kAxesAttr, std::move(axes)}}, location);
}

Value Transpose(Value x, Dims permutation, Location location) {
  return Apply(kTranspose, {x}, {{kPermutationAttr, std::move(permutation)}}, location);
}

Value SwapAxes(Value x, int64_t a, int64_t b, Location location) {
  return Apply(kSwapAxes, {x}, {{kFirstAxisAttr, a}, {kSecondAxisAttr, b}}, location);
}

Value BroadcastTo(Value x, Dims shape, Location location) {
  return Apply(kBroadcastTo, {x}, {{std::string(kTargetAttr.name()), std::move(shape)}}, location);
}

Value BroadcastToSizes(Value x, const Sizes& shape) {
  return Apply(kBroadcastTo, {x}, {{kTargetAttr, shape}});
}

Value TileBySizes(Value x, const Sizes& repeats) {
  return Apply(kTile, {x}, {{kRepeatsAttr, repeats}});
}

Value Tile(Value x, Dims repeats, Location location) {
  return Apply(kTile, {x}, {{std::string(kRepeatsAttr.name()), std::move(repeats)}}, location);
}

}  // namespace sluice
