// What each op does with complex numbers, in terms of their parts.

#include <algorithm>
#include <map>

#include "frontend/basic_ops.h"
#include "ops/complex/complex.h"
#include "ops/primitives/math.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/strided.h"

namespace sluice {
namespace {

using Rule = std::function<Value(const Call&)>;

Value Pack(Value real, Value imaginary) { return Complex{real, imaginary}.AsValue(); }

Value ConstantOf(NodeStore& store, const Tensor& tensor) {
  const Tensor pairs = AsPairs(tensor);
  StridedView view = {RowMajorStrides(pairs.dims())};
  view.strides.pop_back();
  const Value real = store.Constant(ReadView(pairs, view, tensor.dims()));
  view.offset = 1;
  return Pack(real, store.Constant(ReadView(pairs, view, tensor.dims())));
}

// The call again, with one part in place of each complex input.
Value OnPart(Call call, Value Complex::* part) {
  for (Value& input : call.inputs) {
    if (input.dtype() == kC64) input = Complex::From(input).*part;
  }
  NodeStore& store = *call.inputs[0].node()->store;
  return store.Apply(std::move(call)).front();
}

Value Linear(const Call& call) {
  return Pack(OnPart(call, &Complex::real), OnPart(call, &Complex::imaginary));
}

Value LinearUnlessProduct(const Call& call) {
  const Combine combiner = call.attributes.Get(primitive::kCombinerAttr);
  if (combiner == Combine::kAdd || combiner == Combine::kReplace) return Linear(call);
  Fail("unsupported-dtype", "complex numbers cannot be combined by `%s`",
       primitive::NameOf(combiner));
}

Value Bilinear(const Call& call) {
  const Complex a = Complex::From(call.inputs[0]);
  const Complex b = Complex::From(call.inputs[1]);
  const auto product = [&](Value x, Value y) { return Apply(*call.op, {x, y}, call.attributes); };
  return Pack(product(a.real, b.real) - product(a.imaginary, b.imaginary),
              product(a.real, b.imaginary) + product(a.imaginary, b.real));
}

Value Wide(Value x) { return Cast(x, kF64); }

// In f64, where the divisor's square cannot overflow.
Value Quotient(const Call& call) {
  const auto [a, b] = Complex::From(call.inputs[0]);
  const auto [c, d] = Complex::From(call.inputs[1]);
  const Value norm = Square(Wide(c)) + Square(Wide(d));
  return Pack(Cast(((Wide(a) * Wide(c)) + (Wide(b) * Wide(d))) / norm, kF32),
              Cast(((Wide(b) * Wide(c)) - (Wide(a) * Wide(d))) / norm, kF32));
}

Value Exponential(Value x) {
  const auto [real, imaginary] = Complex::From(x);
  return Pack(Exp(real) * Cos(imaginary),
              Where(Equal(imaginary, 0), imaginary, Exp(real) * Sin(imaginary)));
}

Value Logarithm(Value x) {
  const auto [real, imaginary] = Complex::From(x);
  return Pack(Log(Magnitude(x)), Atan2(imaginary, real));
}

// The principal one. The larger part comes first, as the other would cancel.
Value SquareRoot(Value x) {
  const auto [real, imaginary] = Complex::From(x);
  const Value larger = Sqrt((Abs(real) / 2) + (Magnitude(x) / 2));
  const Value smaller = Where(Equal(larger, 0), 0, Abs(imaginary) / (2 * larger));
  const Value height = Where(real < 0, larger, smaller);
  const Value is_below = (imaginary < 0) | (1 / imaginary < 0);
  return Pack(Where(real < 0, smaller, larger), Where(is_below, -height, height));
}

Value Power(const Call& call) {
  const Value base = call.inputs[0];
  const Value exponent = call.inputs[1];
  return Where(Equal(exponent, 0), 1, Where(Equal(base, 0), 0, Exp(exponent * Log(base))));
}

Value Converted(const Call& call) {
  const Value x = call.inputs[0];
  const DType dtype = call.attributes.Get(kDTypeAttr);
  if (x.dtype() == dtype) return x;
  if (dtype == kC64) return Pack(Cast(x, kF32), x.node()->store->Constant(0.0F));
  return dtype == kBool ? NotEqual(x, 0) : Cast(Complex::From(x).real, dtype);
}

Rule Unary(Value (*function)(Value)) {
  return [=](const Call& call) { return function(call.inputs[0]); };
}

std::map<std::string, Rule> MakeRules() {
  return {
      {"cast", Converted},
      {"mul", Bilinear},
      {"matmul", Bilinear},
      {"Mean", Linear},
      {"reroute", Linear},
      {"div", Quotient},
      {"pow", Power},
      {"exp", Unary(Exponential)},
      {"log", Unary(Logarithm)},
      {"sqrt", Unary(SquareRoot)},
      {"Reciprocal", Unary([](Value x) { return 1 / x; })},
      {"Rsqrt", Unary([](Value x) { return 1 / Sqrt(x); })},
      {"Sign", Unary([](Value x) { return Where(Equal(x, 0), 0, x / Cast(Magnitude(x), kC64)); })},
      {"equal",
       [](const Call& call) {
         return OnPart(call, &Complex::real) & OnPart(call, &Complex::imaginary);
       }},
      {"not_equal",
       [](const Call& call) {
         return OnPart(call, &Complex::real) | OnPart(call, &Complex::imaginary);
       }},
  };
}

bool MakesComplex(const Call& call) {
  if (call.op == &ConstantOp()) return call.attributes.Get(kValueAttr).dtype() == kC64;
  return (call.op == &NumberOp() || call.op->name == "cast") &&
         call.attributes.Get(kDTypeAttr) == kC64;
}

}  // namespace

std::optional<std::vector<Value>> ApplyToComplex(NodeStore& store, const Call& call) {
  if (std::ranges::count(call.inputs, kC64, &Value::dtype) == 0 && !MakesComplex(call))
    return std::nullopt;
  if (call.inputs.empty())
    return std::vector{ConstantOf(store, call.attributes.Get(kValueAttr).Cast(kC64))};

  static const auto* const rules = new std::map(MakeRules());
  if (const auto rule = rules->find(call.op->name); rule != rules->end() && call.regions.empty())
    return std::vector{rule->second(call)};
  if (call.op->traits.is_linear || call.op->traits.picks_elements)
    return std::vector{call.attributes.Has(primitive::kCombinerAttr) ? LinearUnlessProduct(call)
                                                                     : Linear(call)};
  // A list only holds on to them.
  if (call.op->expand || call.op->name == "List") return std::nullopt;
  if (call.op->role != Role::kEffect)
    Fail("unsupported-dtype", "`%s` of complex numbers is not supported", call.op->name);
  Call shown = call;
  std::ranges::transform(shown.inputs, shown.inputs.begin(), WithoutComplex);
  return store.Apply(std::move(shown));
}

}  // namespace sluice
