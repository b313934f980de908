#include "importers/onnx/inlined_size.h"

#include <algorithm>

#include "core/limits.h"

namespace sluice::onnx {
namespace {

// What lies below the nodes of a graph.
struct Extent {
  uint64_t nodes = 0;
  uint64_t levels = 0;
};

class Surveyor {
 public:
  explicit Surveyor(const ModelRecord& model)
      : model_(model), subject_("the calls, branches and loops of `" + model.file + "`") {}

  // `depth` levels are around it.
  Extent Below(const GraphRecord& graph, uint64_t depth) {
    CheckNesting(depth);
    Extent total;
    const auto add = [&](const GraphRecord& body, const Extent& below, uint64_t copies) {
      const uint64_t own = body.nodes.size() + body.initializers.size() + 1;
      total.nodes += copies * (own + below.nodes);
      total.levels = std::max(total.levels, below.levels + 1);
      CheckNesting(depth + total.levels);
      if (total.nodes > limits::kInlinedNodes.most)
        limits::kInlinedNodes.Refuse(subject_ + " come to");
    };
    for (const NodeRecord& node : graph.nodes) {
      if (const auto function = model_.functions.find(node.callee);
          function != model_.functions.end()) {
        add(function->second.body, BelowFunction(*function, depth + 1), 1);
        continue;
      }
      // A loop that stacks outputs has its body twice. Its first two inputs are not carried.
      const bool stacks = node.callee.name == "Loop" &&
                          node.outputs.size() + 2 > std::max<size_t>(node.inputs.size(), 2);
      for (const auto& [attribute, body] : node.graphs)
        add(*body, Below(*body, depth + 1), stacks ? 2 : 1);
    }
    return total;
  }

 private:
  Extent BelowFunction(const std::pair<const Callee, FunctionRecord>& function, uint64_t depth) {
    const auto [entry, is_new] = functions_.try_emplace(&function.second);
    if (is_new) entry->second = Below(function.second.body, depth);
    if (!entry->second) {
      Fail("invalid-file", "in `%s`, a call of `%s` is recursive", model_.file,
           function.first.name);
    }
    return *entry->second;
  }

  void CheckNesting(uint64_t depth) const {
    if (depth > limits::kNesting.most) limits::kNesting.Refuse(subject_ + " nest");
  }

  const ModelRecord& model_;
  std::string subject_;
  std::map<const FunctionRecord*, std::optional<Extent>> functions_;  // Empty while it is open.
};

}  // namespace

void CheckInlinedSize(const ModelRecord& model) { Surveyor(model).Below(model.graph, 0); }

}  // namespace sluice::onnx
