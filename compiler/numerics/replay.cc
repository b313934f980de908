#include "compiler/numerics/replay.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <unordered_map>

#include <tuple>
#include "compiler/numerics/events.h"
#include "compiler/numerics/taint.h"
#include "compiler/specialize/piece_runner.h"
#include "core/elements.h"
#include "frontend/basic_ops.h"
#include "frontend/provenance.h"
#include "ops/primitives/all_reduce.h"
#include "ops/reference.h"

namespace sluice::numerics {
namespace {

constexpr size_t kFewTaints = 64;

std::vector<std::string> ResultNames(const Replay& replay) {
  std::vector<std::string> names;
  for (const Value fetch : replay.fetches) names.push_back("`" + fetch.name() + "`");
  for (const auto& [placeholder, written] : replay.graph.variables) {
    if (written.node() != nullptr)
      names.push_back("the variable `" + placeholder->origin->name + "`");
  }
  return names;
}

class Tracer {
 public:
  explicit Tracer(const Replay& replay)
      : replay_(replay),
        evaluator_([this](const Node& input) { return Watch(input, {}, replay_.input(input)); }) {
    evaluator_.Intercept([this](const Node& node, std::span<const Tensor> operands) {
      if (node.types.empty()) return Tensor();
      // The other ranks take no part in this.
      if (node.op == &primitive::AllReduceOp()) return operands[0];
      return Watch(node, operands, Compute(node, operands));
    });
  }

  std::optional<Diagnostic> Trace() {
    const std::vector<Value> results = replay_.graph.Results();
    evaluator_.Run(WithIterations(results));
    const std::vector<std::string> names = ResultNames(replay_);
    // When it first arose, its mark, and the result that it reached.
    std::tuple earliest = {kClean, kClean, size_t{0}};
    for (size_t i = 0; i < results.size(); ++i) {
      const Tensor taint = TaintOf(evaluator_.Get(results[i]));
      for (const int64_t mark : taint.data<int64_t>()) {
        if (mark != kClean) earliest = std::min(earliest, {RootOf(mark) % kInfinite, mark, i});
      }
    }
    const auto [root, mark, result] = earliest;
    if (mark == kClean) return std::nullopt;
    return DescribeOrigin(Locate(root), Locate(mark), names[result]);
  }

 private:
  struct Tainted {
    Tensor tensor;  // Keeps its address from being used again.
    Tensor taint;
  };

  // The counters of loops must be computed too, though no result may need them.
  static std::vector<Value> WithIterations(std::vector<Value> values) {
    const Dependencies needed(values, {});
    for (const Node* node : needed.nodes()) {
      for (const Provenance::LoopIteration& turn : ProvenanceOf(node->provenance).iterations)
        values.push_back(turn.index);
    }
    return values;
  }

  Tensor Compute(const Node& node, std::span<const Tensor> operands) const {
    if (!replay_.run || !IsWorthCompiling(node)) return EvaluatePrimitive(node, operands);
    const auto store = std::make_shared<NodeStore>();
    Node alone = {
        .op = node.op, .attributes = node.attributes, .types = node.types, .origin = node.origin};
    for (const Tensor& operand : operands) {
      alone.inputs.emplace_back(
          &store->Insert(
              {.op = &PlaceholderOp(), .types = {operand.type()}, .origin = node.origin}),
          0);
    }
    const Specialization piece = {
        .store = store, .feeds = alone.inputs, .fetches = {{&store->Insert(alone), 0}}};
    return replay_.run(piece, {operands.begin(), operands.end()}).front();
  }

  // Branches, loops and tapes hand tensors on as they are, so their memory tells them apart.
  Tensor TaintOf(const Tensor& tensor) const {
    const auto entry = tainted_.find(tensor.bytes().data());
    return entry != tainted_.end() ? entry->second.taint.Reshaped(tensor.dims())
                                   : CleanTaint(tensor.dims());
  }

  // An element that is finite is clean, whatever went into it. That is how `Where` discards.
  Tensor Watch(const Node& node, std::span<const Tensor> operands, const Tensor& result) {
    if (tainted_.contains(result.bytes().data()) || IsFinite(result)) return result;
    std::vector<std::optional<Tensor>> taints;
    for (const Tensor& operand : operands)
      taints.push_back(IsFloat(operand.dtype()) ? std::optional(TaintOf(operand)) : std::nullopt);
    const Tensor inherited = Inherit(node, operands, taints);

    Tensor taint = inherited;
    const std::span<int64_t> marks = taint.mutable_data<int64_t>();
    const std::vector<double> elements = Elements<double>(result);
    bool is_event = false;
    for (int64_t i = 0; i < result.size(); ++i) {
      if (std::isfinite(elements[i])) {
        marks[i] = kClean;
      } else if (marks[i] == kClean || (std::isnan(elements[i]) && marks[i] >= kInfinite)) {
        marks[i] = next_mark_ + i + (std::isinf(elements[i]) ? kInfinite : 0);
        is_event = true;
      }
    }
    if (is_event) {
      events_[next_mark_] = {
          &node, {operands.begin(), operands.end()}, result, inherited, IterationsOf(node)};
      next_mark_ += result.size();
    }
    Remember({result, taint});
    return result;
  }

  void Remember(const Tainted& tainted) {
    if (tainted_.size() > 2 * kept_) {
      std::erase_if(tainted_, [](const auto& entry) { return !entry.second.tensor.is_shared(); });
      kept_ = std::max(tainted_.size(), kFewTaints);
    }
    tainted_.try_emplace(tainted.tensor.bytes().data(), tainted);
  }

  std::vector<Iteration> IterationsOf(const Node& node) const {
    std::vector<Iteration> iterations;
    for (const auto& [loop, index] : ProvenanceOf(node.provenance).iterations)
      iterations.push_back({loop->name, evaluator_.Get(index).item<int64_t>()});
    return iterations;
  }

  Origin Locate(int64_t mark) const {
    const auto& [base, event] = *std::prev(events_.upper_bound(mark % kInfinite));
    return {&event, (mark % kInfinite) - base};
  }

  // The infinity that a NaN was made from, if it was.
  int64_t RootOf(int64_t mark) const {
    const Origin origin = Locate(mark);
    const int64_t inherited = origin.event->inherited.data<int64_t>()[origin.position];
    return inherited != kClean ? inherited : mark;
  }

  const Replay& replay_;
  ReferenceEvaluator evaluator_;
  std::unordered_map<const std::byte*, Tainted> tainted_;
  size_t kept_ = kFewTaints;
  std::map<int64_t, Event> events_;  // By the mark of their first element.
  int64_t next_mark_ = 0;
};

}  // namespace

Diagnostic ExplainNonFinite(const Replay& replay, size_t result) {
  if (std::optional<Diagnostic> found = Tracer(replay).Trace()) return *std::move(found);
  const Node& node = *replay.graph.Results()[result].node();
  return Blame(
      node, {.code = "non-finite",
             .message = "a NaN or an infinity reaches " + ResultNames(replay)[result],
             .notes = {"it did not arise when the run was computed again, op by op: it comes from "
                       "another rank, or from a result so near the limit that rounding decides"}});
}

}  // namespace sluice::numerics
