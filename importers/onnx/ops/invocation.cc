#include "importers/onnx/ops/invocation.h"

#include "importers/common/arguments.h"
#include "importers/onnx/ops/element_types.h"
#include "ops/array.h"
#include "ops/primitives/type_rules.h"

namespace sluice::onnx {

const Value& Invocation::operator[](size_t index) const {
  if (!HasInput(index)) Fail("invalid-node", "the op needs its input %d here", index);
  return inputs[index];
}

Value Invocation::Scalar(size_t index, std::string_view role) const {
  const Value input = (*this)[index];
  if (ElementCount(SizesOf(input)) != 1) {
    Fail("shape-mismatch", "%s must be one number, but is %s", role, ToString(input.type()));
  }
  return Reshape(input, {});
}

double Invocation::KnownNumber(size_t index, std::string_view role) const {
  return Known(Scalar(index, role)).Cast(kF64).item<double>();
}

bool Invocation::Flag(std::string_view name, bool fallback) const {
  return Int(name, fallback ? 1 : 0) != 0;
}

int64_t Invocation::Int(std::string_view name, int64_t fallback) const {
  return attributes.GetOr(name, fallback);
}

double Invocation::Float(std::string_view name, double fallback) const {
  return attributes.GetOr(name, fallback);
}

Dims Invocation::Ints(std::string_view name) const { return attributes.GetOr(name, Dims()); }

std::vector<double> Invocation::Floats(std::string_view name) const {
  return attributes.GetOr(name, std::vector<double>());
}

std::vector<std::string> Invocation::Strings(std::string_view name) const {
  return attributes.GetOr(name, std::vector<std::string>());
}

std::string_view Invocation::Choice(std::string_view name,
                                    std::initializer_list<std::string_view> choices) const {
  if (!Has(name)) return *choices.begin();
  const auto& given = Get<std::string>(name);
  for (const std::string_view choice : choices) {
    if (choice == given) return choice;
  }
  FailAsUnsupported(name, "\"" + given + "\"");
}

DType Invocation::Type(std::string_view name, DType fallback) const {
  return Flag(name) ? ElementType(Get<int64_t>(name)) : fallback;
}

int Invocation::Axis(int64_t fallback, int rank) const {
  return NormalizeAxis(Int("axis", fallback), rank);
}

Dims Invocation::IntsOrInput(std::string_view name, size_t input, const Dims& fallback) const {
  if (HasInput(input)) return KnownIntegers(*this, input, "`" + std::string(name) + "`");
  return attributes.GetOr(name, fallback);
}

}  // namespace sluice::onnx
