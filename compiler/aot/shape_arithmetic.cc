// The numbers that come from the batch size are evaluated for one row and for each probe, and must
// lie on a line with a whole slope. The ops allowed are polynomial, convex, concave or monotonic
// along such lines, so that what holds at those points holds between them.

#include "compiler/aot/shape_arithmetic.h"

#include <unordered_map>
#include <unordered_set>

#include "core/elements.h"
#include "frontend/basic_ops.h"
#include "frontend/dependencies.h"
#include "ops/primitives/strided.h"

namespace sluice::aot {
namespace {

constexpr int64_t kMaxElementsFollowed = 4096;
constexpr const char* kUsesTheNumber = "computes with the size of the batch";

constexpr auto kPredictableOps = std::to_array<std::string_view>(
    {"reshape", "broadcast", "transpose", "slice",  "pad",  "concat",    "select",
     "add",     "sub",       "neg",       "mul",    "min",  "max",       "abs",
     "floor",   "ceil",      "round",     "reduce", "less", "less_equal"});

// A value for one row, and then for each probe.
using Samples = std::vector<Tensor>;

bool Varies(const Samples& samples) {
  return !std::ranges::all_of(samples, [&](const Tensor& x) { return x.IdenticalTo(samples[0]); });
}

std::vector<double> Spread(const Tensor& tensor, const Dims& dims) {
  return Elements<double>(ReadView(tensor, BroadcastView(tensor.dims(), dims), dims).Cast(kF64));
}

class Checker {
 public:
  explicit Checker(const Probes& probes)
      : probes_(probes), live_(probes.first().graph.Results(), probes.first().graph.effects) {
    for (const Probe& probe : probes.all()) batches_.push_back(probe.batch);
  }

  void Run() {
    for (const Node* node : probes_.first().nodes) Visit(*node);
    for (const Value fetch : probes_.first().graph.fetches) RequireFixed(fetch, *fetch.node());
  }

 private:
  void Visit(const Node& node) {
    if (node.op == &ConstantOp()) return VisitConstant(node);
    const auto all_inputs = [&](const auto& set) {
      return std::ranges::all_of(node.inputs, [&](Value x) { return set.contains(x.node()); });
    };
    const bool is_static = node.op->evaluate && node.types.size() == 1 && all_inputs(static_);
    if (is_static) static_.insert(&node);
    if (is_static && IsSmall(node) && all_inputs(samples_)) return Sample(node);

    // What is live is the business of the analysis of rows.
    const auto has_rows = [&](Value input) { return probes_.BatchAxis(input).has_value(); };
    if (is_static && !live_.Contains(node) && !has_rows({&node, 0}) &&
        std::ranges::any_of(node.inputs, has_rows)) {
      RefuseBatch(node, kUsesTheNumber);
    }
    // After its condition, the inputs of a check are only for its message.
    const size_t decisive = node.op->name == "assert" ? 1 : node.inputs.size();
    for (size_t i = 0; i < decisive; ++i) RequireFixed(node.inputs[i], node);
    for (const Region* region : node.regions) {
      for (const Value result : region->results) RequireFixed(result, node);
    }
  }

  void VisitConstant(const Node& node) {
    static_.insert(&node);
    if (probes_.BatchAxis({&node, 0})) return;
    Samples samples = {probes_.ConstantAt(node, 1)};
    for (const Probe& probe : probes_.all())
      samples.push_back(probe.nodes[node.id]->attributes.Get(kValueAttr));
    if (Varies(samples)) {
      if (!IsLinear(samples)) RefuseBatch(node, kUsesTheNumber);
      varying_.insert(&node);
    }
    if (IsSmall(node)) samples_[&node] = std::move(samples);
  }

  bool IsSmall(const Node& node) const {
    return !probes_.BatchAxis({&node, 0}) &&
           ElementCount(node.types[0].shape.sizes()) <= kMaxElementsFollowed;
  }

  bool IsVarying(Value value) const { return varying_.contains(value.node()); }

  void RequireFixed(Value value, const Node& user) const {
    if (IsVarying(value)) RefuseBatch(user, kUsesTheNumber);
  }

  Samples Evaluate(const OpDef& op, const Node& node, size_t count) const {
    Samples results;
    for (size_t i = 0; i < count; ++i) {
      std::vector<Tensor> inputs;
      for (const Value input : node.inputs) inputs.push_back(samples_.at(input.node())[i]);
      results.push_back(op.evaluate({{inputs, node.attributes}, node.types[0]}));
    }
    return results;
  }

  void Sample(const Node& node) {
    if (std::ranges::none_of(node.inputs, [&](Value input) { return IsVarying(input); })) {
      samples_[&node] = Samples(batches_.size(), Evaluate(*node.op, node, 1)[0]);
      return;
    }
    Samples samples = Evaluate(*node.op, node, batches_.size());
    if (!IsLinear(samples) || !IsPredictable(node))
      RefuseBatch(node, "treats some sizes of batch differently from others");
    if (Varies(samples)) varying_.insert(&node);
    samples_[&node] = std::move(samples);
  }

  bool IsLinear(const Samples& samples) const {
    std::vector<std::vector<double>> points;
    for (const Tensor& sample : samples) points.push_back(Spread(sample, sample.dims()));
    for (size_t i = 0; i < points[0].size(); ++i) {
      const double start = points[0][i];
      const double slope =
          std::round((points[1][i] - start) / static_cast<double>(batches_[1] - 1));
      for (size_t j = 1; j < points.size(); ++j) {
        const double on_line = start + (slope * static_cast<double>(batches_[j] - 1));
        if (points[j][i] != (std::isfinite(start) ? on_line : start)) return false;
      }
    }
    return true;
  }

  bool IsPredictable(const Node& node) const {
    const std::string& op = node.op->name;
    if (op == "equal" || op == "not_equal") return NeverCross(node);
    if (op == "cast") return node.types[0].dtype != kBool || NeverCross(node);
    if (op == "gather") return !IsVarying(node.inputs[1]);
    if (op != "div" && op != "rem") return std::ranges::count(kPredictableOps, op) > 0;
    const Samples quotients = Evaluate(*FindOp("div"), node, batches_.size());
    return IsVarying(node.inputs[1]) ? !Varies(quotients) : IsLinear(quotients);
  }

  // Whether the operands, or the only one and zero, are in the same order at both ends.
  bool NeverCross(const Node& node) const {
    const Dims dims = node.types[0].shape.sizes();
    const auto order = [&](size_t sample) {
      const std::vector<double> a = Spread(samples_.at(node.inputs[0].node())[sample], dims);
      std::vector<double> b(a.size());
      if (node.inputs.size() > 1) b = Spread(samples_.at(node.inputs[1].node())[sample], dims);
      std::vector<std::partial_ordering> orders;
      for (size_t i = 0; i < a.size(); ++i) orders.push_back(a[i] <=> b[i]);
      return orders;
    };
    return order(0) == order(batches_.size() - 1);
  }

  const Probes& probes_;
  Dependencies live_;
  std::vector<int64_t> batches_ = {1};
  std::unordered_set<const Node*> static_;  // Computed from constants alone.
  std::unordered_map<const Node*, Samples> samples_;
  std::unordered_set<const Node*> varying_;
};

}  // namespace

void CheckShapeArithmetic(const Probes& probes) { Checker(probes).Run(); }

}  // namespace sluice::aot
