#include "ops/indexing.h"

#include <array>

#include "ops/array.h"
#include "ops/math.h"
#include "ops/primitives/primitives.h"
#include "ops/type_rules.h"

namespace sluice {
namespace {

TensorType InferGather(const Inference& op) {
  RequireDType(op[1], Accepts::kIntegers, "the indices");
  const Shape& x = op[0].shape;
  const Shape& indices = op[1].shape;
  if (!x.has_rank() || !indices.has_rank()) return {op[0].dtype};
  const int axis = NormalizeAxis(op.Get<int64_t>("axis"), x.rank());
  const int64_t batch_axes = op.Get<int64_t>("batch_axes");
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
  const size_t axis = NormalizeAxis(op.Get<int64_t>("axis"), op[0].rank());
  const size_t batch_axes = op.Get<int64_t>("batch_axes");
  const std::array types = {op[0].type(), op[1].type()};
  const Sizes result = InferGather({types, op.attributes}).shape.symbolic_sizes();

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

const OpDef& kGather = RegisterOp({.name = "Gather", .infer = InferGather, .expand = ExpandGather});

TensorType InferScatter(const Inference& op) {
  RequireSameDType(std::array{op[0], op[2]});
  RequireDType(op[1], Accepts::kIntegers, "the indices");
  RequireMinimumRank(op[0], 1);
  if (!op[0].shape.has_rank() || !op[1].shape.has_rank() || !op[2].shape.has_rank()) return op[0];
  std::vector<Dim> wanted = op[1].shape.dims();
  wanted.insert(wanted.end(), op[0].shape.dims().begin() + 1, op[0].shape.dims().end());
  const auto agree = [](const Dim& a, const Dim& b) { return Unify(a, b).has_value(); };
  if (!std::ranges::equal(wanted, op[2].shape.dims(), agree)) {
    Fail("shape-mismatch", "scattering into %s at %s takes updates of shape %s, not %s",
         ToString(op[0]), ToString(op[1]), ToString(Shape(wanted)), ToString(op[2].shape));
  }
  return op[0];
}

Value ExpandScatter(const Expansion& op) {
  const Sizes x = SizesOf(op[0]);
  const Size count = ElementCount(SizesOf(op[1]));
  const Size width = Product(x, 1, x.size());
  primitive::AssertInRange(op[1], x[0]);
  const Value rows = primitive::Scatter(
      primitive::Reshape(op[0], {x[0], width}), primitive::Reshape(Cast(op[1], kI64), {count}),
      primitive::Reshape(op[2], {count, width}), op.Get<std::string>("combiner"));
  return primitive::Reshape(rows, x);
}

const OpDef& kScatter =
    RegisterOp({.name = "Scatter", .infer = InferScatter, .expand = ExpandScatter});

TensorType InferOneHot(const Inference& op) {
  RequireDType(op[0], Accepts::kIntegers, "the indices");
  const int64_t depth = op.Get<int64_t>("depth");
  if (depth < 0) Fail("invalid-argument", "the depth %d is negative", depth);
  if (!op[0].shape.has_rank()) return {op.Get<DType>("dtype")};
  std::vector<Dim> dims = op[0].shape.dims();
  dims.emplace_back(depth);
  return {op.Get<DType>("dtype"), dims};
}

const OpDef& kOneHot = RegisterOp({
    .name = "OneHot",
    .infer = InferOneHot,
    .expand =
        [](const Expansion& op) {
          const Value positions = primitive::Iota(op.store, op.Get<int64_t>("depth"));
          return Cast(Equal(ExpandDims(Cast(op[0], kI64), -1), positions), op.Get<DType>("dtype"));
        },
});

const OpDef& kPositions = RegisterOp({
    .name = "Positions",
    .infer =
        [](const Inference& op) {
          const int64_t axis = op.Get<int64_t>("axis");
          if (op[0].shape.has_rank()) NormalizeAxis(axis, op[0].shape.rank());
          return TensorType{kI64, {op[0].shape[axis]}};
        },
    .expand =
        [](const Expansion& op) {
          return primitive::Iota(op.store, SizeAt(op[0], op.Get<int64_t>("axis")));
        },
});

}  // namespace

Value Gather(Operand x, Operand indices, GatherOptions options, Location location) {
  const DType dtype = CommonDType({x});
  return Apply(kGather, Materialize({std::move(x), std::move(indices)}, {dtype, kI64}, location),
               {{"axis", options.axis}, {"batch_axes", options.batch_axes}}, location);
}

Value Scatter(Operand x, Operand indices, Operand updates, Combine combine, Location location) {
  const DType dtype = CommonDType({x, updates});
  const std::vector operands = {std::move(x), std::move(indices), std::move(updates)};
  return Apply(kScatter, Materialize(operands, {dtype, kI64, dtype}, location),
               {{"combiner", std::string(primitive::kCombiners.at(static_cast<size_t>(combine)))}},
               location);
}

Value OneHot(Value indices, int64_t depth, DType dtype, Location location) {
  return Apply(kOneHot, {indices}, {{"depth", depth}, {"dtype", dtype}}, location);
}

Value Positions(Value x, int64_t axis, Location location) {
  return Apply(kPositions, {x}, {{"axis", axis}}, location);
}

}  // namespace sluice
