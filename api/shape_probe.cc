#include "api/shape_probe.h"

#include <array>
#include <deque>
#include <set>

#include "compiler/check/feed_check.h"
#include "compiler/specialize/shape_inference.h"
#include "compiler/specialize/specialization.h"
#include "core/elements.h"
#include "frontend/basic_ops.h"
#include "frontend/name_lookup.h"

namespace sluice {
namespace {

// Examples for the unknown first dimensions of the inputs, and for their other ones.
struct Sample {
  int64_t batch;
  int64_t extent;
};

// Images must survive their strides, and sequences fit their tables. Some models take one row only.
constexpr auto kSamples = std::to_array<Sample>(
    {{2, 64}, {3, 224}, {5, 96}, {7, 320}, {2, 8}, {3, 12}, {1, 64}, {1, 224}});
constexpr int64_t kMaxFilledElements = 256;

struct Input {
  Value value;
  Shape shape;
};

std::vector<Input> InputsOf(const std::vector<Value>& values,
                            const std::map<std::string, Shape>& given) {
  std::vector<Input> inputs;
  Request request = {.fetches = values};
  for (const auto& [name, shape] : given) {
    inputs.push_back({FindValue(*values[0].node()->store, name, "give a shape to"), shape});
    request.feeds.push_back({inputs.back().value});
  }
  const NeededNodes needed(request);
  for (const Node* node : needed.nodes()) {
    if (node->op == &PlaceholderOp() && !node->defect)
      inputs.push_back({{node, 0}, node->types[0].shape});
    // What an iterator or a queue gives is as good as fed.
    for (int i = 0; node->op->role == Role::kHost && i < std::ssize(node->types); ++i) {
      if (!node->defect && !needed.IsFed({node, i}))
        inputs.push_back({{node, i}, node->types[i].shape});
    }
  }
  for (auto& [value, shape] : inputs) {
    if (shape.has_rank()) continue;
    if (value.dtype() != kBool) {
      throw Error(Diagnostic{
          .code = "shape-mismatch",
          .message = "the shape depends on that of `" + value.name() + "`, whose rank is not known",
          .help = "give the input's shape by name, as in `{{\"" + value.name() +
                  R"(", {"batch", 224, 224, 3}}}`, or `{}` for a scalar)"});
    }
    shape = {};
  }
  return inputs;
}

InferredShapes InferAt(const std::vector<Value>& values, const std::vector<Input>& inputs,
                       const Sample& sample) {
  std::set<std::string> batch_names;
  for (const Input& input : inputs) batch_names.insert(input.shape[0].name());
  batch_names.erase("");
  Request request = {.fetches = values};
  std::deque<Tensor> counts;
  for (const auto& [value, shape] : inputs) {
    Dims sizes;
    for (const Dim& dim : shape.dims()) {
      const bool is_batch = sizes.empty() || batch_names.contains(dim.name());
      const int64_t guess = is_batch ? sample.batch : sample.extent;
      sizes.push_back(dim.is_known() ? dim.size() : guess);
    }
    Request::Feed& feed = request.feeds.emplace_back(value, BufferType{value.dtype(), sizes});
    // A few integers may be lengths, and decide shapes. They too must vary with the sample.
    if (IsInteger(value.dtype()) && ElementCount(sizes) <= kMaxFilledElements) {
      const Dims elements(ElementCount(sizes), sample.batch + 1);
      feed.tensor = &counts.emplace_back(FromElements(value.dtype(), sizes, elements));
    }
  }
  const NeededNodes needed(request);
  FailIfAny(CheckRequest(request, needed));
  std::vector<Shape> declared;
  for (const Input& input : inputs) declared.push_back(input.shape);
  return InferShapes(request, declared);
}

Shape CommonShape(const Shape& a, const Shape& b) {
  if (a.rank() != b.rank()) return Shape::UnknownRank();
  std::vector<Dim> dims;
  for (int axis = 0; axis < a.rank(); ++axis) dims.push_back(a[axis] == b[axis] ? a[axis] : Dim());
  return dims;
}

// One example is enough, unless an op has needed its values. What a second changes is then unknown.
InferredShapes Infer(const std::vector<Value>& values, const std::map<std::string, Shape>& given) {
  const std::vector<Input> inputs = InputsOf(values, given);
  const bool varies =
      !std::ranges::all_of(inputs, [](const Input& input) { return input.shape.is_static(); });
  const auto needs_data = [](const Diagnostic& error) { return NeedsData(Error(error)); };
  std::optional<InferredShapes> found;
  std::vector<Diagnostic> first_failure;
  for (const Sample& sample : kSamples) {
    InferredShapes next = InferAt(values, inputs, sample);
    if (!std::ranges::all_of(next.errors, needs_data)) {
      if (first_failure.empty()) first_failure = next.errors;
      if (!varies || next.errors[0].code.starts_with("unsupported")) break;
    } else if (found) {
      for (auto& [key, shape] : found->shapes)
        shape = next.shapes.contains(key) ? CommonShape(shape, next.shapes.at(key))
                                          : Shape::UnknownRank();
      break;
    } else if (found.emplace(std::move(next)).is_general) {
      break;
    }
  }
  if (!found) throw Error(first_failure);
  return *std::move(found);
}

}  // namespace

std::vector<Shape> ProbeShapes(const std::vector<Value>& values,
                               const std::map<std::string, Shape>& given) {
  const InferredShapes inferred = Infer(values, given);
  FailIfAny(inferred.errors);
  std::vector<Shape> shapes;
  for (const Value value : values) {
    const auto shape = inferred.shapes.find(KeyOf(value));
    if (shape == inferred.shapes.end())
      Fail("unsupported-dtype", "`%s` is not a tensor", value.name());
    shapes.push_back(shape->second);
  }
  return shapes;
}

std::map<ValueKey, Shape> ShapesBehind(const std::vector<Value>& values) {
  try {
    return Infer(values, {}).shapes;
  } catch (const Error&) {
    return {};
  }
}

}  // namespace sluice
