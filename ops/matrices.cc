// Gradients are in closed form, as those of the loops would tape a matrix for each column.

#include "ops/matrices.h"

#include <cmath>

#include "ops/array.h"
#include "ops/by_sizes.h"
#include "ops/elimination.h"
#include "ops/matmul.h"
#include "ops/primitives/control.h"
#include "ops/primitives/math.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/type_rules.h"
#include "ops/reduction.h"
#include "ops/shape_rules.h"

namespace sluice {
namespace {

constexpr Attr<bool> kLowerAttr("lower", false);
constexpr Attr<bool> kUpperAttr("upper");

const OpDef& kTriangle = RegisterComposite(
    "Triangle", {kUpperAttr},
    [](const Inference& op) {
      RequireMinimumRank(op[0], 2, "the matrices");
      if (!IsInteger(op[1].dtype) || !op[1].shape.Admits({}))
        Fail("type-mismatch", "a diagonal is numbered by an integer scalar, not by %s",
             ToString(op[1]));
      return op[0];
    },
    [](const Expansion& op) {
      const Value offsets = DiagonalNumbers(op[0]);
      const Value edge = Cast(op[1], kI64);
      return Where(op.Get(kUpperAttr) ? offsets >= edge : offsets <= edge, op[0], 0);
    });

Value ApplyTriangle(Value x, const Operand& diagonal, bool upper, Location location) {
  return Apply(kTriangle,
               Materialize({x, diagonal}, {x.dtype(), CommonDType({diagonal})}, location),
               {{kUpperAttr, upper}}, location);
}

TensorType InferSquare(const Inference& op) {
  RequireDType(op[0], Accepts::kFloats, "the matrices");
  RequireMinimumRank(op[0], 2, "the matrices");
  if (!Unify(op[0].shape[-1], op[0].shape[-2]))
    Fail("shape-mismatch", "the matrices must be square, not %s", ToString(op[0]));
  return op[0];
}

bool IsEmpty(Value x) { return ElementCount(SizesOf(x)) == 0; }

// As f64[batch, rows, columns], and back.
Value Flat(Value x) {
  const Sizes sizes = SizesOf(x);
  return primitive::Reshape(Cast(x, kF64),
                            {Product(sizes, 0, sizes.size() - 2), sizes.end()[-2], sizes.back()});
}
Value Restored(Value flat, DType dtype, const Sizes& sizes) {
  return Cast(primitive::Reshape(flat, sizes), dtype);
}

Value IdentityLike(Value matrices) {
  return BroadcastToSizes(Cast(Equal(DiagonalNumbers(matrices), 0), matrices.dtype()),
                          SizesOf(matrices));
}

Value WithGradient(Value y, const std::vector<Value>& sources,
                   const std::function<std::vector<Value>(Value)>& backward) {
  NodeStore& store = *y.node()->store;
  return primitive::Reroute(y, sources, &primitive::BuildRegion(store, [&] {
                              return backward(store.AddArgument(y.type()));
                            }));
}

void RequireInvertible(Value holds) {
  primitive::Assert(All(holds), "invalid-argument", "a matrix is not invertible");
}

TensorType InferSolve(const Inference& op) {
  InferSquare(op);
  RequireSameDType(op.inputs);
  RequireMinimumRank(op[1], 2, "the right-hand sides");
  if (!Unify(op[0].shape[-2], op[1].shape[-2]))
    Fail("shape-mismatch", "cannot solve %s for %s", ToString(op[0]), ToString(op[1]));
  return {op[0].dtype, BroadcastShapes(WithDim(op[0].shape, -1, 1), op[1].shape)};
}

Value ExpandSolve(const Expansion& op) {
  const Shape result = BroadcastShapes(WithDim(op[0].shape(), -1, 1), op[1].shape());
  const Sizes sizes = result.symbolic_sizes();
  if (ElementCount(sizes) == 0) return primitive::Filled(op[1], 0, sizes);
  const Value a =
      Flat(BroadcastToSizes(op[0], WithDim(result, -1, op[0].shape()[-1]).symbolic_sizes()));
  const Value b = Flat(BroadcastToSizes(op[1], sizes));
  const bool is_triangular = op.Has(kLowerAttr);
  const bool is_lower = op.Get(kLowerAttr);
  Value x;
  if (is_triangular) {
    RequireInvertible(NotEqual(DiagonalNumbers(a), 0) | NotEqual(a, 0));
    x = Substitute(a, b, is_lower);
  } else {
    const Elimination found = Eliminate(a, b);
    RequireInvertible(NotEqual(found.sign, 0));
    x = found.solution;
  }
  const auto backward = [&](Value gradient) {
    const Value of_b = is_triangular ? Substitute(SwapAxes(a), gradient, !is_lower)
                                     : Eliminate(SwapAxes(a), gradient).solution;
    const Value of_a = -MatMul(of_b, SwapAxes(x));
    return std::vector{is_triangular ? ApplyTriangle(of_a, 0, !is_lower, {}) : of_a, of_b};
  };
  return Restored(WithGradient(x, {a, b}, backward), op[0].dtype(), sizes);
}

const OpDef& kSolve = RegisterComposite("Solve", {kLowerAttr}, InferSolve, ExpandSolve);
const OpDef& kInverse = RegisterComposite("Inverse", {}, InferSquare, [](const Expansion& op) {
  return Solve(op[0], IdentityLike(op[0]));
});

Value ExpandCholesky(const Expansion& op) {
  if (IsEmpty(op[0])) return op[0];
  const Value a = Flat(op[0]);
  const Value found = CholeskyFactor(a);
  const Value is_void = Any(IsNan(found), {1, 2}, kKeepDims) & (DiagonalNumbers(a) <= 0);
  const Value factor = Where(is_void, NAN, found);
  const auto backward = [&](Value gradient) {
    const auto halved = [](Value x) {
      return LowerTriangle(Where(Equal(DiagonalNumbers(x), 0), x / 2, x));
    };
    const auto divided = [&](Value x) {
      return Substitute(SwapAxes(factor), x, /*is_lower=*/false);
    };
    const Value inner = halved(MatMul(SwapAxes(factor), LowerTriangle(gradient)));
    const Value whole = divided(SwapAxes(divided(inner)));
    return std::vector{halved(whole + SwapAxes(whole))};
  };
  return Restored(WithGradient(factor, {a}, backward), op[0].dtype(), SizesOf(op[0]));
}

const OpDef& kCholesky = RegisterComposite("Cholesky", {}, InferSquare, ExpandCholesky);

TensorType InferDeterminant(const Inference& op) {
  return {op[0].dtype, WithoutLastAxes(InferSquare(op).shape, 2)};
}

// In f64.
SignAndLog WideLogDeterminant(Value x) {
  Sizes batch = SizesOf(x);
  batch.resize(batch.size() - 2);
  const Value a = Flat(x);
  if (IsEmpty(x)) return {primitive::Filled(a, 1, batch), primitive::Filled(a, 0, batch)};
  const auto [sign, logarithm] = SignAndLogarithm(a);
  const auto backward = [&](Value gradient) {
    const Value inverse = Eliminate(SwapAxes(a), IdentityLike(a)).solution;
    return std::vector{gradient * Where(Equal(sign, 0), NAN, inverse)};
  };
  return {primitive::Reshape(primitive::Reroute(sign, {}), batch),
          primitive::Reshape(WithGradient(logarithm, {a}, backward), batch)};
}

const OpDef& kDeterminant =
    RegisterComposite("Determinant", {}, InferDeterminant, [](const Expansion& op) {
      const auto [sign, log] = WideLogDeterminant(op[0]);
      return Cast(sign * Exp(log), op[0].dtype());
    });

const OpDef& kLogDeterminant = RegisterComposite(
    "LogDeterminant", {}, [](const Inference& op) { return std::vector(2, InferDeterminant(op)); },
    [](const Expansion& op) {
      const auto [sign, log] = WideLogDeterminant(op[0]);
      return std::vector{Cast(sign, op[0].dtype()), Cast(log, op[0].dtype())};
    });

}  // namespace

Value LowerTriangle(Value x, const Operand& diagonal, Location location) {
  return ApplyTriangle(x, diagonal, /*upper=*/false, location);
}

Value UpperTriangle(Value x, const Operand& diagonal, Location location) {
  return ApplyTriangle(x, diagonal, /*upper=*/true, location);
}

Value Cholesky(Value x, Location location) { return Apply(kCholesky, {x}, {}, location); }

Value Solve(Operand a, Operand b, Location location) {
  return Apply(kSolve, {std::move(a), std::move(b)}, {}, location);
}

Value TriangularSolve(Operand a, Operand b, Triangle triangle, Location location) {
  return Apply(kSolve, {std::move(a), std::move(b)}, {{kLowerAttr, triangle == Triangle::kLower}},
               location);
}

Value Inverse(Value x, Location location) { return Apply(kInverse, {x}, {}, location); }

Value Determinant(Value x, Location location) { return Apply(kDeterminant, {x}, {}, location); }

SignAndLog LogDeterminant(Value x, Location location) {
  const std::vector<Value> outputs = ApplyMany(kLogDeterminant, {x}, {}, 2, location);
  return {outputs[0], outputs[1]};
}

}  // namespace sluice
