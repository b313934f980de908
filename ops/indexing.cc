#include "ops/indexing.h"

#include <array>

#include "ops/array.h"
#include "ops/primitives/math.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/type_rules.h"
#include "ops/sizing.h"

namespace sluice {
namespace {

constexpr Attr<int64_t> kBatchAxesAttr("batch_axes");
constexpr Attr<int64_t> kDepthAttr("depth");

constexpr Attr<int64_t> kScatterAxisAttr("axis", 0);

TensorType InferGather(const Inference& op) {
  RequireDType(op[1], Accepts::kIntegers, "the indices");
  const Shape& x = op[0].shape;
  const Shape& indices = op[1].shape;
  if (!x.has_rank() || !indices.has_rank()) return {op[0].dtype};
  const int axis = NormalizeAxis(op.Get(kAxisAttr), x.rank());
  const int64_t batch_axes = op.Get(kBatchAxesAttr);
  bool fits = batch_axes >= 0 && batch_axes <= std::min(axis, indices.rank());
  for (int64_t i = 0; fits && i < batch_axes; ++i) fits = Unify(x[i], indices[i]).has_value();
  if (!fits) {
    Fail("shape-mismatch",
         "%s and the indices %s cannot share their first %d axes, ahead of axis %d",
         ToString(op[0]), ToString(op[1]), batch_axes, axis);
  }
  std::vector<Dim> dims(x.dims().begin(), x.dims().begin() + axis);
  dims.insert(dims.end(), indices.dims().begin() + batch_axes, indices.dims().end());
  dims.insert(dims.end(), x.dims().begin() + axis + 1, x.dims().end());
  return {op[0].dtype, dims};
}

Value ExpandGather(const Expansion& op) {
  const Sizes x = SizesOf(op[0]);
  const Sizes indices = SizesOf(op[1]);
  const size_t axis = NormalizeAxis(op.Get(kAxisAttr), op[0].rank());
  const size_t batch_axes = op.Get(kBatchAxesAttr);
  const Sizes result = InferGather({TypesOf(op.inputs), op.attributes}).shape.symbolic_sizes();

  primitive::AssertInRange(op[1], x[axis]);
  if (x[axis] == 0)
    return primitive::Broadcast(op.Constant(Tensor::Zeros(op[0].dtype(), {})), result);
  const Size batch = Product(x, 0, batch_axes);
  const Value tables = primitive::Reshape(
      op[0], {batch, Product(x, batch_axes, axis), x[axis], Product(x, axis + 1, x.size())});
  const Value rows =
      primitive::Reshape(Cast(op[1], kI64), {batch, Product(indices, batch_axes, indices.size())});
  return primitive::Reshape(primitive::Gather(tables, rows), result);
}

const OpDef& kGather =
    RegisterComposite("Gather", {kAxisAttr, kBatchAxesAttr}, InferGather, ExpandGather);

TensorType InferScatter(const Inference& op) {
  RequireSameDType(std::array{op[0], op[2]});
  RequireDType(op[1], Accepts::kIntegers, "the indices");
  RequireMinimumRank(op[0], 1);
  if (!op[0].shape.has_rank() || !op[1].shape.has_rank() || !op[2].shape.has_rank()) return op[0];
  std::vector<Dim> wanted = op[0].shape.dims();
  const int axis = NormalizeAxis(op.Get(kScatterAxisAttr), op[0].shape.rank());
  wanted.insert(wanted.erase(wanted.begin() + axis), op[1].shape.dims().begin(),
                op[1].shape.dims().end());
  if (!MayAgree(wanted, op[2].shape)) {
    Fail("shape-mismatch", "scattering into %s at %s takes updates of shape %s, not %s",
         ToString(op[0]), ToString(op[1]), ToString(Shape(wanted)), ToString(op[2].shape));
  }
  return op[0];
}

// `indices` is [1 or tables, count], into each of the tables that the axes before `axis` make.
Value ScatterIntoTables(const Expansion& op, Value x, int axis, Value indices, Value updates) {
  const Sizes sizes = SizesOf(x);
  const Size tables = Product(sizes, 0, axis);
  const Size width = Product(sizes, axis + 1, sizes.size());
  const Size count = tables * SizeAt(indices, 1);
  Value rows = Cast(indices, kI64);
  if (!Same(tables, 1))
    rows += primitive::Reshape(primitive::Iota(op.store, tables), {tables, 1}) *
            primitive::SizeLike(rows, sizes[axis]);
  return primitive::Reshape(primitive::Scatter(primitive::Reshape(x, {tables * sizes[axis], width}),
                                               primitive::Reshape(rows, {count}),
                                               primitive::Reshape(updates, {count, width}),
                                               op.Get(primitive::kCombinerAttr)),
                            sizes);
}

Value ExpandScatter(const Expansion& op) {
  const int axis = NormalizeAxis(op.Get(kScatterAxisAttr), op[0].rank());
  primitive::AssertInRange(op[1], SizeAt(op[0], axis));
  return ScatterIntoTables(op, op[0], axis,
                           primitive::Reshape(op[1], {1, ElementCount(SizesOf(op[1]))}), op[2]);
}

const OpDef& kScatter = RegisterComposite("Scatter", {kScatterAxisAttr, primitive::kCombinerAttr},
                                          InferScatter, ExpandScatter);

// The type of the elements that the indices pick.
TensorType InferAlong(const Inference& op) {
  RequireDType(op[1], Accepts::kIntegers, "the indices");
  const int64_t axis = op.Get(kAxisAttr);
  const Shape picked = WithDim(op[0].shape, axis, op[1].shape[axis]);
  if (!MayAgree(picked, op[1].shape)) {
    Fail("shape-mismatch", "the indices %s must have the shape of %s, but for axis %d",
         ToString(op[1]), ToString(op[0]), axis);
  }
  return {op[0].dtype, picked};
}

const OpDef& kGatherAlong =
    RegisterComposite("GatherAlong", {kAxisAttr}, InferAlong, [](const Expansion& op) {
      const auto turned = [&](Value x) { return SwapAxes(x, op.Get(kAxisAttr), -1); };
      return turned(
          Gather(turned(op[0]), turned(op[1]), {.axis = -1, .batch_axes = op[0].rank() - 1}));
    });

const OpDef& kScatterAlong = RegisterComposite(
    "ScatterAlong", {kAxisAttr, primitive::kCombinerAttr},
    [](const Inference& op) {
      const TensorType picked = InferAlong(op);
      RequireSameDType(std::array{op[0], op[2]});
      if (op[2].shape.rank() != 0 && !MayAgree(picked.shape, op[2].shape))
        Fail("shape-mismatch", "the updates %s must have the shape of the indices, %s",
             ToString(op[2]), ToString(op[1]));
      return op[0];
    },
    [](const Expansion& op) {
      const int64_t axis = op.Get(kAxisAttr);
      const auto turned = [&](Value x) { return SwapAxes(x, axis, -1); };
      primitive::AssertInRange(op[1], SizeAt(op[0], axis));
      const Sizes sizes = SizesOf(turned(op[1]));
      const Value indices =
          primitive::Reshape(turned(op[1]), {Product(sizes, 0, sizes.size() - 1), sizes.back()});
      return turned(ScatterIntoTables(op, turned(op[0]), op[0].rank() - 1, indices,
                                      turned(primitive::Broadcast(op[2], SizesOf(op[1])))));
    });

Value ApplyScatter(const OpDef& op, const std::vector<Operand>& operands, ScatterOptions options,
                   Location location) {
  const DType dtype = CommonDType({operands[0], operands[2]});
  Attributes attributes = {{primitive::kCombinerAttr, options.combine}};
  if (options.axis != 0 || &op != &kScatter) attributes.Set(kAxisAttr, options.axis);
  return Apply(op, Materialize(operands, {dtype, kI64, dtype}, location), attributes, location);
}

// Its inputs are the start, and the positions from zero.
const OpDef& kShifted = RegisterComposite(
    "ShiftedPositions", {},
    [](const Inference& op) {
      RequireDType(op[0], Accepts::kIntegers, "the start");
      if (!op[0].shape.Admits({}))
        Fail("shape-mismatch", "the start must be a scalar, not %s", ToString(op[0]));
      return TensorType{kI64, op[1].shape};
    },
    [](const Expansion& op) { return Cast(op[0], kI64) + Cast(op[1], kI64); });

Value Shifted(const Operand& start, Value positions, Location location) {
  return Apply(kShifted, Materialize({start, positions}, {CommonDType({start}), kI64}, location),
               {}, location);
}

TensorType InferOneHot(const Inference& op) {
  RequireDType(op[0], Accepts::kIntegers, "the indices");
  const int64_t depth = op.Get(kDepthAttr);
  if (depth < 0) Fail("invalid-argument", "the depth %d is negative", depth);
  if (!op[0].shape.has_rank()) return {op.Get(kDTypeAttr)};
  std::vector<Dim> dims = op[0].shape.dims();
  dims.emplace_back(depth);
  return {op.Get(kDTypeAttr), dims};
}

const OpDef& kOneHot =
    RegisterComposite("OneHot", {kDepthAttr, kDTypeAttr}, InferOneHot, [](const Expansion& op) {
      const Value positions = primitive::Iota(op.store, op.Get(kDepthAttr));
      return Cast(Equal(ExpandDims(Cast(op[0], kI64), -1), positions), op.Get(kDTypeAttr));
    });

const OpDef& kPositions = RegisterComposite(
    "Positions", {kAxisAttr},
    [](const Inference& op) {
      const int64_t axis = op.Get(kAxisAttr);
      if (op[0].shape.has_rank()) NormalizeAxis(axis, op[0].shape.rank());
      return TensorType{kI64, {op[0].shape[axis]}};
    },
    [](const Expansion& op) {
      return primitive::Iota(op.store, SizeAt(op[0], op.Get(kAxisAttr)));
    });

}  // namespace

Value Gather(Operand x, Operand indices, GatherOptions options, Location location) {
  const DType dtype = CommonDType({x});
  return Apply(kGather, Materialize({std::move(x), std::move(indices)}, {dtype, kI64}, location),
               {{kAxisAttr, options.axis}, {kBatchAxesAttr, options.batch_axes}}, location);
}

Value Scatter(Operand x, Operand indices, Operand updates, Combine combine, Location location) {
  return Scatter(std::move(x), std::move(indices), std::move(updates), {.combine = combine},
                 location);
}

Value Scatter(Operand x, Operand indices, Operand updates, ScatterOptions options,
              Location location) {
  return ApplyScatter(kScatter, {std::move(x), std::move(indices), std::move(updates)}, options,
                      location);
}

Value GatherAlong(Value x, Operand indices, int64_t axis, Location location) {
  return Apply(kGatherAlong, {x, std::move(indices)}, {{kAxisAttr, axis}}, location);
}

Value ScatterAlong(Value x, Operand indices, Operand updates, ScatterOptions options,
                   Location location) {
  return ApplyScatter(kScatterAlong, {x, std::move(indices), std::move(updates)}, options,
                      location);
}

Value DynamicSlice(Value x, int64_t axis, const Operand& start, const Operand& size,
                   Location location) {
  if (x.node() == nullptr) return x;
  return Gather(x, Shifted(start, Range(Graph::Of(x), 0, size, 1, location), location),
                {.axis = axis}, location);
}

Value DynamicUpdateSlice(Value x, int64_t axis, const Operand& start, Value update,
                         Location location) {
  return Scatter(x, Shifted(start, Positions(update, axis, location), location), update,
                 {.axis = axis}, location);
}

Value OneHot(Value indices, int64_t depth, DType dtype, Location location) {
  return Apply(kOneHot, {indices}, {{kDepthAttr, depth}, {kDTypeAttr, dtype}}, location);
}

Value Positions(Value x, int64_t axis, Location location) {
  return Apply(kPositions, {x}, {{kAxisAttr, axis}}, location);
}

}  // namespace sluice
