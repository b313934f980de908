#include "ops/data/recording.h"

#include "ops/primitives/threefry.h"

namespace sluice::data {

Call TokenCall(Op op, std::vector<Value> inputs, Attributes attributes, Location location,
               std::function<void()> check) {
  if (IsEffect(op)) attributes.Set(kEffectAttr, true);
  return {.op = &DefinitionOf(op),
          .inputs = std::move(inputs),
          .attributes = std::move(attributes),
          .location = location,
          .infer = [check = std::move(check)] {
            if (check) check();
            return TokenType();
          }};
}

Value AddAtTopLevel(NodeStore& store, const Call& call) {
  const ContextChange top = AtTopLevel(store);
  return store.Apply(call).front();
}

void CheckNumberInputs(Op op, std::span<const Value> numbers) {
  std::vector<int64_t> known;
  for (const Value number : numbers) {
    const bool is_whole = IsInteger(number.dtype()) || number.dtype() == kBool;
    if (!is_whole || !number.shape().Admits({})) {
      Fail(is_whole ? "shape-mismatch" : "type-mismatch",
           "a size or a count must be a scalar integer, not %s", ToString(number.type()));
    }
    if (const std::optional<Tensor> constant = ConstantOf(number))
      known.push_back(constant->Cast(kI64).item<int64_t>());
  }
  if (known.size() == numbers.size()) CheckNumbers(op, known);
}

void CheckNames(const std::vector<FeatureType>& types) {
  if (types.empty()) Fail("invalid-argument", "an element needs at least one part");
  for (const FeatureType& type : types) {
    if (!type.name.empty() && std::ranges::count(types, type.name, &FeatureType::name) > 1)
      Fail("duplicate-name", "two features are called `%s`", type.name);
  }
}

void CheckDeclared(const std::vector<FeatureType>& types) {
  CheckNames(types);
  for (size_t i = 0; i < types.size(); ++i) {
    if (types[i].dtype == DType::kUnknown)
      Fail("type-mismatch", "%s has no element type", NameOfPart(types, i));
    if (types[i].dtype == kString)
      Fail("unsupported-dtype", "%s holds strings, which no dataset or queue can",
           NameOfPart(types, i));
    ElementCount(types[i].shape.SizesOr(1));
  }
}

Shape WithoutNames(const Shape& shape) {
  if (!shape.has_rank()) return shape;
  std::vector<Dim> dims;
  for (const Dim& dim : shape.dims()) dims.emplace_back(dim.size());
  return dims;
}

Shape WithFirstAxis(const Dim& first, const Shape& shape) {
  if (!shape.has_rank()) return shape;
  std::vector<Dim> dims = shape.dims();
  dims.insert(dims.begin(), first);
  return dims;
}

Shape WithoutFirstAxis(const Shape& shape) {
  if (shape.rank() < 1) return Shape::UnknownRank();
  return std::vector(shape.dims().begin() + 1, shape.dims().end());
}

Features AddElement(NodeStore& store, Call call, const std::vector<FeatureType>& types,
                    const std::function<void()>& check) {
  std::vector<std::string> names;
  Types outputs;
  for (const auto& [name, dtype, shape] : types) {
    names.push_back(name);
    outputs.push_back({dtype, WithoutNames(shape)});
  }
  if (outputs.empty()) outputs.emplace_back();
  call.outputs = static_cast<int>(outputs.size());
  call.infer = [&] {
    if (check) check();
    return outputs;
  };
  return Features(store.Apply(std::move(call)), names);
}

uint64_t SeedFor(NodeStore& store, std::optional<uint64_t> given) {
  const auto [graph_seed, stream] = store.NextRandomStream();
  return given.value_or(Threefry(graph_seed, stream));
}

}  // namespace sluice::data
