#include "ops/array.h"

#include <algorithm>
#include <deque>

#include "frontend/basic_ops.h"
#include "frontend/hash_tables.h"
#include "frontend/node.h"
#include "ops/by_sizes.h"
#include "ops/primitives/primitives.h"
#include "ops/sizing.h"
#include "ops/type_rules.h"

namespace sluice {
namespace {

// An op whose type rule says it all: it expands to a reshape to its own result's shape.
const OpDef& RegisterReshaping(const char* name,
                               Shape (*rule)(const TensorType&, const Attributes&)) {
  return RegisterOp({
      .name = name,
      .infer =
          [=](const Inference& op) { return TensorType{op[0].dtype, rule(op[0], op.attributes)}; },
      .expand =
          [=](const Expansion& op) {
            return primitive::Reshape(op[0], rule(op[0].type(), op.attributes).symbolic_sizes());
          },
  });
}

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
Shape ReshapeRule(const TensorType& x, const Attributes& attributes) {
  const auto& target = attributes.Get<Shape>("shape");
  const auto& source_axes = attributes.Get<Dims>("source_axes");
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

Shape FlattenRule(const TensorType& x, const Attributes&) {
  RequireMinimumRank(x, 1);
  if (!x.shape.has_rank()) return {Dim(), Dim()};
  return {x.shape[0], AsDim(VolumeOf(std::span(x.shape.dims()).subspan(1)))};
}

Shape ExpandDimsRule(const TensorType& x, const Attributes& attributes) {
  if (!x.shape.has_rank()) return x.shape;
  std::vector<Dim> dims = x.shape.dims();
  dims.insert(dims.begin() + NormalizeAxis(attributes.Get<int64_t>("axis"), x.shape.rank() + 1), 1);
  return dims;
}

Shape SqueezeRule(const TensorType& x, const Attributes& attributes) {
  if (!x.shape.has_rank()) return x.shape;
  const Dims axes = NormalizeAxes(attributes.Get<Dims>("axes"), x.shape.rank());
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

const OpDef& kReshape = RegisterReshaping("Reshape", ReshapeRule);
const OpDef& kFlatten = RegisterReshaping("Flatten", FlattenRule);
const OpDef& kExpandDims = RegisterReshaping("ExpandDims", ExpandDimsRule);
const OpDef& kSqueeze = RegisterReshaping("Squeeze", SqueezeRule);

// An op that reorders axes, as `permutation` says for a given rank.
const OpDef& RegisterPermuting(const char* name, Dims (*permutation)(int, const Attributes&)) {
  return RegisterOp({
      .name = name,
      .infer =
          [=](const Inference& op) {
            if (!op[0].shape.has_rank()) return op[0];
            std::vector<Dim> dims;
            for (const int64_t axis : permutation(op[0].shape.rank(), op.attributes)) {
              dims.push_back(op[0].shape[axis]);
            }
            return TensorType{op[0].dtype, dims};
          },
      .expand =
          [=](const Expansion& op) {
            return primitive::Transpose(op[0], permutation(op[0].rank(), op.attributes));
          },
  });
}

const OpDef& kTranspose =
    RegisterPermuting("Transpose", [](int rank, const Attributes& attributes) {
      const auto& permutation = attributes.Get<Dims>("permutation");
      if (std::ssize(permutation) != rank) {
        Fail("shape-mismatch", "the permutation %s does not fit %s", ToString(permutation),
             CountOf(rank, "dimension"));
      }
      return NormalizeAxes(permutation, rank);
    });

const OpDef& kSwapAxes = RegisterPermuting("SwapAxes", [](int rank, const Attributes& attributes) {
  Dims permutation = AxisRange(0, rank);
  std::swap(permutation[NormalizeAxis(attributes.Get<int64_t>("a"), rank)],
            permutation[NormalizeAxis(attributes.Get<int64_t>("b"), rank)]);
  return permutation;
});

const OpDef& kShapeOf = RegisterOp({
    .name = "ShapeOf",
    .infer = [](const Inference& op) { return TensorType{kI64, {op[0].shape.rank()}}; },
    .expand = [](const Expansion& op) { return primitive::SizesValue(op.store, SizesOf(op[0])); },
});

const OpDef& kFillLike = RegisterOp({
    .name = "FillLike",
    .infer = [](const Inference& op) { return op[0]; },
    .expand =
        [](const Expansion& op) {
          const Tensor value = Tensor(op.Get<int64_t>("value")).Cast(op[0].dtype());
          return primitive::Broadcast(op.Constant(value), SizesOf(op[0]));
        },
});

const OpDef& kBroadcastTo = RegisterOp({
    .name = "BroadcastTo",
    .infer =
        [](const Inference& op) {
          const Sizes shape = op.attributes.GetSizes("shape");
          ElementCount(shape);
          const Shape both = BroadcastShapes(op[0].shape, shape);
          const auto agree = [](const Dim& a, Size b) { return Unify(a, b).has_value(); };
          if (both.has_rank() && !std::ranges::equal(both.dims(), shape, agree)) {
            Fail("shape-mismatch", "cannot broadcast %s to %s", ToString(op[0]), ToString(shape));
          }
          return TensorType{op[0].dtype, shape};
        },
    .expand =
        [](const Expansion& op) {
          return primitive::Broadcast(op[0], op.attributes.GetSizes("shape"));
        },
});

TensorType InferTile(const Inference& op) {
  const Sizes repeats = op.attributes.GetSizes("repeats");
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
  const Sizes repeats = op.attributes.GetSizes("repeats");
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

const OpDef& kTile = RegisterOp({.name = "Tile", .infer = InferTile, .expand = ExpandTile});

// The nearest value that has the dimension, among `x` and what it is computed from. Empty if none.
Value NearestWith(Value x, const Dim& dim) {
  HashSet<ValueKey> seen;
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
  return Apply(kFillLike, {x}, {{"value", int64_t{0}}}, location);
}

Value OnesLike(Value x, Location location) {
  return Apply(kFillLike, {x}, {{"value", int64_t{1}}}, location);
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
  return Apply(kReshape, {x}, {{"shape", shape}, {"source_axes", source_axes}}, location);
}

Value Flatten(Value x, Location location) { return Apply(kFlatten, {x}, {}, location); }

Value ExpandDims(Value x, int64_t axis, Location location) {
  return Apply(kExpandDims, {x}, {{"axis", axis}}, location);
}

Value Squeeze(Value x, Dims axes, Location location) {
  return Apply(kSqueeze, {x}, {{"axes", std::move(axes)}}, location);
}

Value Transpose(Value x, Dims permutation, Location location) {
  return Apply(kTranspose, {x}, {{"permutation", std::move(permutation)}}, location);
}

Value SwapAxes(Value x, int64_t a, int64_t b, Location location) {
  return Apply(kSwapAxes, {x}, {{"a", a}, {"b", b}}, location);
}

Value BroadcastTo(Value x, Dims shape, Location location) {
  return Apply(kBroadcastTo, {x}, {{"shape", std::move(shape)}}, location);
}

Value BroadcastToSizes(Value x, const Sizes& shape) {
  return Apply(kBroadcastTo, {x}, {{"shape", SizesAttribute(shape)}});
}

Value TileBySizes(Value x, const Sizes& repeats) {
  return Apply(kTile, {x}, {{"repeats", SizesAttribute(repeats)}});
}

Value Tile(Value x, Dims repeats, Location location) {
  return Apply(kTile, {x}, {{"repeats", std::move(repeats)}}, location);
}

}  // namespace sluice
