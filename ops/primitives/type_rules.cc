#include "ops/primitives/type_rules.h"

#include <algorithm>
#include <numeric>

namespace sluice {
namespace {

struct Acceptance {
  bool accepted;
  const char* wanted;
};

Acceptance Accept(DType dtype, Accepts accepted) {
  switch (accepted) {
    case Accepts::kAnything:
      break;
    case Accepts::kNumbers:
      return {dtype != kBool && dtype != kString, "numbers"};
    case Accepts::kFloats:
      return {IsFloat(dtype), "floats"};
    case Accepts::kIntegers:
      return {IsInteger(dtype), "integers"};
    case Accepts::kIntegersAndBool:
      return {!IsFloat(dtype) && dtype != kString, "bools or integers"};
    case Accepts::kOnlyBool:
      return {dtype == kBool, "bools"};
  }
  return {true, ""};
}

[[noreturn]] void FailNeedingCast(std::string message) {
  throw Error(Diagnostic{.code = "type-mismatch",
                         .message = std::move(message),
                         .help = "nothing converts by itself; use `Cast`"});
}

std::optional<Dim> BroadcastDims(const Dim& a, const Dim& b) {
  if (a == Dim(1)) return b;
  if (b == Dim(1) || a == b) return a;
  // Either of two unknown sizes may turn out to be 1.
  if (!a.is_known() && !b.is_known()) return Dim();
  return Unify(a, b);
}

}  // namespace

void RequireDType(const TensorType& type, Accepts accepted, std::string_view role) {
  if (const Acceptance acceptance = Accept(type.dtype, accepted); !acceptance.accepted) {
    std::string message =
        absl::StrFormat("%s must hold %s, not %s", role, acceptance.wanted, ToString(type));
    if (type.dtype == kString) Fail("type-mismatch", "%s", message);
    FailNeedingCast(std::move(message));
  }
}

void RequireSameDType(std::span<const TensorType> types) {
  for (const TensorType& type : types) {
    if (type.dtype == types.front().dtype) continue;
    FailNeedingCast(absl::StrFormat("the operands differ in element type: %s and %s",
                                    ToString(types.front()), ToString(type)));
  }
}

void RequireMinimumRank(const TensorType& type, int rank, std::string_view role) {
  if (type.shape.has_rank() && type.shape.rank() < rank) {
    Fail("shape-mismatch", "%s must have at least %s, but is %s", role, CountOf(rank, "dimension"),
         ToString(type));
  }
}

int NormalizeAxis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) {
    Fail("invalid-argument", "there is no axis %d among %s", axis, CountOf(rank, "dimension"));
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Dims NormalizeAxes(const Dims& axes, int rank) {
  Dims normalized;
  for (const int64_t given : axes) {
    const int axis = NormalizeAxis(given, rank);
    if (std::ranges::count(normalized, axis) > 0) {
      Fail("invalid-argument", "the axes %s name axis %d twice", ToString(axes), axis);
    }
    normalized.push_back(axis);
  }
  return normalized;
}

Dims AxisRange(int64_t first, int64_t last) {
  Dims axes(std::max<int64_t>(last - first, 0));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

std::optional<Dim> Unify(const Dim& a, const Dim& b) {
  if (a.is_known() && b.is_known() && a.symbolic_size() != b.symbolic_size()) return std::nullopt;
  return a.is_known() || (!b.is_known() && !a.name().empty()) ? a : b;
}

bool MayAgree(const Shape& a, const Shape& b) {
  if (!a.has_rank() || !b.has_rank()) return true;
  return std::ranges::equal(a.dims(), b.dims(),
                            [](const Dim& x, const Dim& y) { return Unify(x, y).has_value(); });
}

Shape BroadcastShapes(const Shape& a, const Shape& b) {
  if (!a.has_rank() || !b.has_rank()) return Shape::UnknownRank();
  std::vector<Dim> dims;
  for (int axis = -std::max(a.rank(), b.rank()); axis < 0; ++axis) {
    const std::optional<Dim> dim =
        BroadcastDims(-axis <= a.rank() ? a[axis] : Dim(1), -axis <= b.rank() ? b[axis] : Dim(1));
    if (!dim) {
      Fail("shape-mismatch", "the shapes %s and %s do not broadcast: %d is not %d", ToString(a),
           ToString(b), a[axis].size(), b[axis].size());
    }
    dims.push_back(*dim);
  }
  return dims;
}

Shape WithDim(const Shape& shape, int64_t axis, Dim dim) {
  if (!shape.has_rank()) return shape;
  std::vector<Dim> dims = shape.dims();
  dims[NormalizeAxis(axis, shape.rank())] = std::move(dim);
  return dims;
}

std::function<Types(const Inference&)> Elementwise(Accepts accepted, std::optional<DType> result) {
  return [=](const Inference& op) -> Types {
    RequireSameDType(op.inputs);
    RequireDType(op[0], accepted);
    Shape shape = op[0].shape;
    for (const TensorType& input : op.inputs.subspan(1))
      shape = BroadcastShapes(shape, input.shape);
    return TensorType{result.value_or(op[0].dtype), shape};
  };
}

int64_t Product(const Dims& dims, size_t first, size_t last) {
  return ElementCount(std::span(dims).subspan(first, last - first));
}

Size Product(const Sizes& sizes, size_t first, size_t last) {
  return ElementCount(Sizes(std::span(sizes).subspan(first, last - first)));
}

}  // namespace sluice
