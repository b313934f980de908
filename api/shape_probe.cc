#include "api/shape_probe.h"

#include <array>
#include <deque>
#include <set>

#include "compiler/check/feed_check.h"
#include "compiler/specialize/specialization.h"
#include "core/elements.h"
#include "frontend/basic_ops.h"
#include "frontend/name_lookup.h"

namespace sluice {
namespace {

// Sizes for the unknown first dimensions of the inputs, and for their other ones.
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

std::vector<Dims> SizesFor(const std::vector<Value>& values, const std::vector<Input>& inputs,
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
  if (std::vector<Diagnostic> errors = CheckRequest(request, needed); !errors.empty())
    throw Error(std::move(errors));
  std::vector<Dims> sizes;
  for (const BufferType& fetch : SignatureOf(Specialize(request, needed)).fetches)
    sizes.push_back(fetch.dims);
  return sizes;
}

// The one name that the inputs have for their first dimensions, or for their other ones.
Dim NameOf(const std::vector<Input>& inputs, bool of_batch) {
  std::set<std::string> names;
  for (const auto& [value, shape] : inputs) {
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (!shape[axis].is_known() && (axis == 0) == of_batch) names.insert(shape[axis].name());
    }
  }
  return names.size() == 1 ? Dim(*names.begin()) : Dim();
}

struct Outcome {
  Sample sample;
  std::vector<Dims> sizes;  // Of each value.
};

Shape CommonShape(const Outcome& a, const Outcome& b, size_t i, const std::vector<Input>& inputs) {
  if (a.sizes[i].size() != b.sizes[i].size()) return Shape::UnknownRank();
  std::vector<Dim> dims;
  for (size_t axis = 0; axis < a.sizes[i].size(); ++axis) {
    const std::pair sizes(a.sizes[i][axis], b.sizes[i][axis]);
    Dim& dim = dims.emplace_back();
    if (sizes == std::pair(a.sample.extent, b.sample.extent)) dim = NameOf(inputs, false);
    if (sizes == std::pair(a.sample.batch, b.sample.batch)) dim = NameOf(inputs, true);
    if (sizes.first == sizes.second) dim = sizes.first;
  }
  return dims;
}

}  // namespace

std::vector<Shape> ProbeShapes(const std::vector<Value>& values,
                               const std::map<std::string, Shape>& given) {
  const std::vector<Input> inputs = InputsOf(values, given);
  const bool varies =
      !std::ranges::all_of(inputs, [](const Input& input) { return input.shape.is_static(); });
  std::vector<Outcome> outcomes;
  std::vector<Diagnostic> first_failure;
  for (const Sample& sample : kSamples) {
    try {
      outcomes.push_back({sample, SizesFor(values, inputs, sample)});
      if (outcomes.size() == 2) break;
    } catch (const Error& error) {
      if (first_failure.empty()) first_failure = error.diagnostics();
      if (!varies || NeedsData(error) || error.diagnostics()[0].code.starts_with("unsupported"))
        break;
    }
  }
  if (outcomes.empty()) throw Error(first_failure);
  std::vector<Shape> shapes;
  for (size_t i = 0; i < values.size(); ++i)
    shapes.push_back(CommonShape(outcomes.front(), outcomes.back(), i, inputs));
  return shapes;
}

}  // namespace sluice
