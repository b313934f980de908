#include "tests/fuzz/exercise.h"

#include <algorithm>
#include <deque>

#include "compiler/check/feed_check.h"
#include "compiler/specialize/specialization.h"
#include "core/concurrency/interruption.h"
#include "core/elements.h"
#include "frontend/basic_ops.h"
#include "frontend/node_store.h"

namespace sluice::fuzz {
namespace {

constexpr int64_t kUnknownSize = 4;  // The batch that the recorded models expect.
constexpr int64_t kMaxElementsMade = 1 << 13;
constexpr size_t kTriedAlone = 3;
// A model may loop for ever.
constexpr std::chrono::milliseconds kPatience(200);

Tensor Sample(DType dtype, const Dims& dims) {
  if (ElementCount(dims) > kMaxElementsMade) throw std::bad_alloc();
  if (dtype == kString)
    return Tensor::Strings(dims, std::vector<std::string>(ElementCount(dims), "1 b"));
  std::vector<int64_t> elements(ElementCount(dims));
  for (int64_t i = 0; i < std::ssize(elements); ++i) elements[i] = (i + 1) % 2;
  return FromElements(kI64, dims, elements).Cast(dtype);
}

bool IsSmall(const Specialization& graph) {
  return std::ranges::all_of(graph.store->nodes(), [](const Node* node) {
    return std::ranges::all_of(node->types, [](const TensorType& type) {
      return !type.shape.is_static() || ElementCount(type.shape.sizes()) <= kMaxElementsMade;
    });
  });
}

class Run {
 public:
  explicit Run(const std::vector<Value>& fetches, const std::vector<const Node*>& targets)
      : request_{.fetches = fetches, .targets = targets} {
    const Request unfed = request_;
    const NeededNodes needed(unfed);
    // What an iterator or a queue gives is as good as fed.
    for (const Node* node : needed.nodes()) {
      if (node->op != &PlaceholderOp() && node->op->role != Role::kHost) continue;
      for (int i = 0; node->region == nullptr && i < std::ssize(node->types); ++i) Feed({node, i});
    }
  }

  void Go() const {
    const Interruption patience({}, std::chrono::steady_clock::now() + kPatience);
    const NeededNodes needed(request_);
    if (std::vector<Diagnostic> errors = CheckRequest(request_, needed); !errors.empty())
      throw Error(std::move(errors));
    const bool has_data = tensors_.size() == request_.feeds.size();
    Specialization graph;
    try {
      graph = Specialize(request_, needed);
    } catch (const Error& error) {
      if (!NeedsData(error) || !has_data) throw;
      SpecializeEagerly(request_, needed, {.read = ValueOf, .perform = Refuse});
      return;
    }
    SignatureOf(graph);
    if (!has_data || !IsSmall(graph)) return;
    std::vector inputs(tensors_.begin(), tensors_.end());
    for (const auto& variable : graph.variables) inputs.push_back(ValueOf(*variable.placeholder));
    Evaluate(graph, inputs, nullptr);
  }

 private:
  void Feed(Value value) {
    BufferType type = {value.dtype() != DType::kUnknown ? value.dtype() : kF32};
    for (const Dim& dim : value.shape().dims())
      type.dims.push_back(dim.is_known() ? dim.size() : kUnknownSize);
    Request::Feed& feed = request_.feeds.emplace_back(value, type);
    if (ElementCount(type.dims) <= kMaxElementsMade)
      feed.tensor = &tensors_.emplace_back(Sample(type.dtype, type.dims));
  }

  static Tensor ValueOf(const Node& variable) {
    return Sample(variable.types[0].dtype, variable.types[0].shape.sizes());
  }

  static std::vector<Tensor> Refuse(const Node& node, const std::vector<Tensor>&) {
    Fail("needs-session", "`%s` needs a session", node.name);
  }

  Request request_;
  std::deque<Tensor> tensors_;
};

}  // namespace

void Exercise(const Graph& graph) {
  const std::vector<Value> outputs = graph.outputs();
  const std::vector<const Node*> nodes = NodeStore::Of(graph).nodes();
  std::vector<const Node*> targets;
  if (outputs.empty() && !nodes.empty() && nodes.back()->region == nullptr)
    targets.push_back(nodes.back());
  try {
    Run(outputs, targets).Go();
  } catch (const Error& error) {
    for (size_t i = 0; outputs.size() > 1 && i < kTriedAlone; ++i) {
      try {
        Run({outputs[(nodes.size() + (7 * i)) % outputs.size()]}, {}).Go();
      } catch (const Error& alone) {
        if (alone.diagnostics().front().code == "internal") throw;
      }
    }
    throw;
  }
}

}  // namespace sluice::fuzz
