#include "api/quantization.h"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <unordered_map>
#include <unordered_set>

#include "frontend/hidden_variables.h"
#include "frontend/node_copier.h"
#include "frontend/state_ops.h"
#include "ops/primitives/strided.h"
#include "ops/quantized_matrix.h"

namespace sluice {
namespace {

constexpr int64_t kMinElements = 4096;
constexpr int64_t kShortestBlock = 16;
constexpr int64_t kNibblesPerBlock = 32;

bool IsVariable(const Node& node) { return node.op->role == Role::kVariable; }

// Whether a matmul takes the transpose of its second input. Nothing for any other node.
std::optional<bool> TransposesWeights(const Node& node) {
  if (node.inputs.size() < 2 ||
      !IsAmong(node, {"MatMul", "Gemm", "BatchMatMul", "BatchMatMulV2", "BatchMatMulV3"}))
    return std::nullopt;
  return node.attributes.GetOr<int64_t>("transB", 0) != 0 ||
         node.attributes.GetOr("transpose_b", false) || node.attributes.GetOr("adj_y", false);
}

class Quantizer {
 public:
  Quantizer(const Session& session, WeightType type)
      : session_(session), bits_(type == WeightType::kInt4 ? 4 : 8) {
    std::erase_if(signatures_, [](const Signature& each) { return !each.targets.empty(); });
  }

  QuantizedModel Run() {
    for (const Node* node : nodes_) {
      const bool hands_on =
          node->op->role == Role::kRead ||
          IsAmong(*node, {"constant", "Const", "Cast", "Identity", "PlaceholderWithDefault",
                          "ReadVariableOp", "SwapAxes", "Transpose"});
      const auto is_fixed = [&](Value input) { return fixed_.contains(input.node()); };
      if (IsVariable(*node) ||
          (hands_on && node->control_inputs.empty() && std::ranges::all_of(node->inputs, is_fixed)))
        fixed_.insert(node);
    }
    FindLiveNodes();
    if (weights_.empty()) {
      throw Error(
          Diagnostic{.code = "invalid-argument",
                     .message = "the graph's outputs need no matmul whose weights can be quantised",
                     .help = live_.empty() ? "give it outputs or a signature" : ""});
    }
    for (const Node* node : nodes_) {
      if (live_.contains(node) || IsKeptAnyway(*node)) Copy(*node);
    }
    copier_.Finish(signatures_);
    return result_;
  }

 private:
  struct Weights {
    QuantizedMatrix matrix;
    TensorType type;
    Value copy;
  };
  using Use = std::pair<ValueKey, bool>;  // With whether it is transposed.

  // From the outputs back, but not through weights that are quantised, or variables' first values.
  void FindLiveNodes() {
    std::unordered_set<const Region*> regions;
    const auto need = [&](Value value) { live_.insert(value.node()); };
    std::ranges::for_each(session_.graph().outputs(), need);
    for (const Signature& signature : signatures_) {
      for (const auto* ports : {&signature.inputs, &signature.outputs})
        std::ranges::for_each(*ports, need, &Signature::Port::value);
    }
    for (const Node* node : nodes_ | std::views::reverse) {
      if (regions.contains(node->region)) live_.insert(node);
      const bool is_live = live_.contains(node);
      const bool is_replaced = is_live && (IsVariable(*node) ? TakeValue(*node) : Round(*node));
      for (size_t i = 0; i < node->inputs.size(); ++i) {
        const bool is_dropped = is_replaced && (i == 1 || IsVariable(*node));
        if (is_live && !is_dropped) {
          need(node->inputs[i]);
        } else if (is_live || IsVariable(*node) || outdated_.contains(node)) {
          outdated_.insert(node->inputs[i].node());
        }
      }
      if (!is_live) continue;
      live_.insert(node->control_inputs.begin(), node->control_inputs.end());
      for (const Region* region : node->regions) {
        regions.insert(region);
        std::ranges::for_each(region->results, need);
        need(region->condition);
      }
    }
  }

  bool TakeValue(const Node& variable) {
    if (TestedVariable(variable) != nullptr || IsSessionSeed(variable) ||
        variable.attributes.Has(kTransientAttr))
      return false;
    const absl::StatusOr<Tensor> value = session_.Get(Value(&variable, 0));
    return value.ok() && values_.try_emplace(&variable, *value).second;
  }

  bool Round(const Node& node) {
    const std::optional<bool> is_transposed = TransposesWeights(node);
    if (!is_transposed || !fixed_.contains(node.inputs[1].node()) ||
        node.inputs[1].node()->region != nullptr)
      return false;
    const Use use = {KeyOf(node.inputs[1]), *is_transposed};
    if (weights_.contains(use)) return true;
    const Tensor given = Require(session_.Run({}, {node.inputs[1]})).front();
    if (given.rank() != 2 || !IsFloat(given.dtype()) || given.size() < kMinElements) return false;
    const int64_t depth = given.dims()[*is_transposed ? 1 : 0];
    if (depth % kShortestBlock != 0) return false;
    Tensor rows = given.Cast(kF32);
    if (!*is_transposed)
      rows = ReadView(rows, {.strides = {1, given.dims()[1]}}, {given.dims()[1], depth});
    std::optional<QuantizedMatrix> matrix =
        QuantizeRows(rows, bits_, bits_ == 8 ? depth : std::gcd(depth, kNibblesPerBlock));
    if (!matrix) return false;
    ++result_.matrices;
    result_.bytes_before += std::ssize(given.bytes());
    for (const Tensor* part : {&matrix->codes, &matrix->scales, &matrix->zero_points})
      result_.bytes_after += std::ssize(part->bytes());
    weights_.emplace(use, Weights{*std::move(matrix), given.type()});
    return true;
  }

  // Such as what fills a lookup table, which no input leads to.
  bool IsKeptAnyway(const Node& node) const {
    const auto is_copied = [&](const Node* input) { return copied_.contains(input); };
    return !outdated_.contains(&node) && !IsVariable(node) && node.region == nullptr &&
           node.regions.empty() && std::ranges::all_of(node.inputs, is_copied, &Value::node) &&
           std::ranges::all_of(node.control_inputs, is_copied);
  }

  void Copy(const Node& node) {
    Node copy = copier_.Mapped(node);
    if (const auto value = values_.find(&node); value != values_.end())
      copy.inputs = {copier_.AddConstant(node, "initial", value->second)};
    if (const std::optional<bool> is_transposed = TransposesWeights(node)) {
      const auto weights = weights_.find({KeyOf(node.inputs[1]), *is_transposed});
      if (weights != weights_.end())
        copy.inputs[1] = CopyOf(weights->second, *node.inputs[1].node(), *is_transposed);
    }
    copier_.Replace(node, std::move(copy));
    copied_.insert(&node);
  }

  Value CopyOf(Weights& weights, const Node& original, bool is_transposed) {
    if (weights.copy.node() != nullptr) return weights.copy;
    const auto& [codes, scales, zero_points] = weights.matrix;
    return weights.copy =
               copier_.Add(original, "quantized",
                           {.op = &QuantizedMatrixOp(),
                            .inputs = {copier_.AddConstant(original, "codes", codes),
                                       copier_.AddConstant(original, "scales", scales),
                                       copier_.AddConstant(original, "zero_points", zero_points)},
                            .attributes = {{kBitsAttr, bits_},
                                           {kTransposedAttr, !is_transposed},
                                           {kDTypeAttr, weights.type.dtype}},
                            .types = {weights.type}});
  }

  const Session& session_;
  int64_t bits_;
  std::vector<const Node*> nodes_ = NodeStore::Of(session_.graph()).nodes();
  std::vector<Signature> signatures_ = session_.graph().signatures();
  std::unordered_set<const Node*> fixed_;
  std::unordered_set<const Node*> live_;
  std::unordered_set<const Node*> outdated_;  // What weights and first values were made from.
  std::unordered_set<const Node*> copied_;
  std::unordered_map<const Node*, Tensor> values_;
  std::map<Use, Weights> weights_;
  QuantizedModel result_;
  NodeCopier copier_{NodeStore::Of(session_.graph()), NodeStore::Of(result_.graph)};
};

}  // namespace

absl::StatusOr<QuantizedModel> Quantize(const Session& session, WeightType type) {
  return CatchErrors([&] { return Quantizer(session, type).Run(); });
}

}  // namespace sluice
