#include "api/fine_tuning.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <unordered_set>

#include "api/shape_probe.h"
#include "core/elements.h"
#include "frontend/basic_ops.h"
#include "frontend/node_copier.h"
#include "frontend/node_store.h"
#include "frontend/state_ops.h"
#include "ops/ensure_shape.h"

namespace sluice {
namespace {

// Tells weights from other constants by what they are used for.
class WeightFinder {
 public:
  explicit WeightFinder(const std::vector<const Node*>& nodes) {
    for (const Node* node : nodes) {
      for (size_t i = 0; i < node->inputs.size(); ++i)
        uses_[node->inputs[i].node()].push_back({node, i});
      const bool keeps_meaning =
          IsAmong(*node, {"Add", "AddV2", "Cast", "Concat", "ConcatV2", "Copies", "ExpandDims",
                          "Identity", "IdentityN", "PlaceholderWithDefault", "Reshape", "Squeeze",
                          "Transpose", "Unsqueeze"});
      const auto is_fixed = [&](Value input) { return fixed_.contains(input.node()); };
      if (IsConstant(*node) || (keeps_meaning && std::ranges::all_of(node->inputs, is_fixed)))
        fixed_.insert(node);
    }
  }

  bool IsWeight(const Node& node) const {
    if (!IsConstant(node) || !IsFloat(node.types[0].dtype) || node.types[0].shape.rank() < 1)
      return false;
    // Once batch normalisation is spelt out in arithmetic, only its name marks a mean.
    if (node.name.find("moving_mean") != std::string::npos ||
        node.name.find("running_mean") != std::string::npos)
      return false;
    const std::vector<Use> uses = UsesOf(node);
    if (uses.empty() || std::ranges::any_of(uses, IsSetting)) return false;
    if (ElementCount(node.types[0].shape.sizes()) < 2 && std::ranges::none_of(uses, IsBias))
      return false;
    return std::ranges::all_of(Elements<double>(node.attributes.Get(kValueAttr)),
                               [](double element) { return std::isfinite(element); });
  }

 private:
  struct Use {
    const Node* user;
    size_t input;
  };

  static bool IsConstant(const Node& node) {
    return IsAmong(node, {"constant", "Const"}) && !node.defect;
  }

  static bool IsBias(const Use& use) {
    return IsAmong(*use.user, {"BiasAdd", "BiasAddV1", "Conv", "ConvTranspose", "Gemm"});
  }

  static bool IsSetting(const Use& use) {
    const auto& [user, input] = use;
    const std::string_view kind = KindOf(*user);
    if (kind.starts_with("FusedBatchNorm") || kind == "BatchNormalization") return input >= 3;
    if (kind == "BatchNormWithGlobalNormalization") return input == 1 || input == 2;
    if (kind.find("Quant") != std::string::npos || kind.find("quantize") != std::string::npos ||
        IsAmong(*user, {"Clip", "ClipByValue", "Pow", "Resize", "ScaleAndTranslate", "Upsample"}))
      return input > 0;
    // A variance, or what becomes an index. A variable's first value is trained as that variable.
    return IsAmong(*user, {"Assign", "AssignVariableOp", "Rsqrt", "Sqrt", "variable"}) ||
           (kind == "Cast" && !IsFloat(user->types[0].dtype));
  }

  // Those of the constant, and of whatever only hands it on.
  std::vector<Use> UsesOf(const Node& constant) const {
    std::vector<Use> uses;
    std::unordered_set<const Node*> seen;
    for (std::vector pending = {&constant}; !pending.empty();) {
      const auto entry = uses_.find(pending.back());
      pending.pop_back();
      if (entry == uses_.end()) continue;
      for (const Use& use : entry->second) {
        uses.push_back(use);
        if (fixed_.contains(use.user) && seen.insert(use.user).second) pending.push_back(use.user);
      }
    }
    return uses;
  }

  std::unordered_map<const Node*, std::vector<Use>> uses_;
  std::unordered_set<const Node*> fixed_;
};

// A variable lies outside all regions, wherever it is used.
void CopyAsVariable(const Node& constant, NodeCopier& copier) {
  copier.Replace(
      constant,
      {.op = FindOp("variable"),
       .name = constant.name,
       .inputs = {copier.AddConstant(constant, "initial", constant.attributes.Get(kValueAttr))},
       .attributes = {{kTrainableAttr, true}},
       .types = constant.types,
       .site = constant.site});
}

}  // namespace

absl::StatusOr<Graph> Unfreeze(const Graph& graph,
                               const std::function<bool(const std::string&)>& choose) {
  return CatchErrors([&] {
    const std::vector<const Node*> nodes = NodeStore::Of(graph).nodes();
    const WeightFinder finder(nodes);
    Graph copy;
    NodeCopier copier(NodeStore::Of(graph), NodeStore::Of(copy));
    std::vector<std::string> passed_over;
    bool has_any = false;
    for (const Node* node : nodes) {
      const bool is_weight = finder.IsWeight(*node);
      if (is_weight && (!choose || choose(node->name))) {
        CopyAsVariable(*node, copier);
        has_any = true;
        continue;
      }
      if (is_weight) passed_over.push_back(node->name);
      copier.Replace(*node, copier.Mapped(*node));
    }
    copier.Finish(graph.signatures());
    if (has_any) return copy;
    if (!passed_over.empty()) {
      Fail("invalid-argument", "none of the graph's %s was chosen; the first is `%s`",
           CountOf(std::ssize(passed_over), "weight"), passed_over[0]);
    }
    throw Error(Diagnostic{.code = "invalid-argument",
                           .message = "none of the graph's constants is a weight",
                           .help = graph.TrainableVariables().empty()
                                       ? ""
                                       : "its weights are variables, which train as they are"});
  });
}

Value WithInferredShape(Value value, const std::map<std::string, Shape>& inputs,
                        Location location) {
  if (value.node() == nullptr || value.dtype() == DType::kUnknown) return value;
  try {
    if (value.node()->region != nullptr) Fail("escaped-value", "it is inside a branch or a loop");
    return EnsureShape(value, ProbeShapes({value}, inputs).front(), location);
  } catch (const Error& error) {
    Diagnostic diagnostic = error.diagnostics().front();
    diagnostic.message = "cannot infer the shape of `" + value.name() + "`: " + diagnostic.message;
    if (diagnostic.help.empty())
      diagnostic.help = "give the shapes of the inputs, or state this one with `EnsureShape`";
    const Call refusal = {.op = &IdentityOp(), .location = location, .infer = [&]() -> Types {
                            throw Error(diagnostic);
                          }};
    return value.node()->store->Apply(refusal).front();
  }
}

}  // namespace sluice
