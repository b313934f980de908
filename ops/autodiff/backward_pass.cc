#include "ops/autodiff/backward_pass.h"

#include <algorithm>
#include <map>
#include <unordered_map>
#include <unordered_set>

#include "frontend/dependencies.h"
#include "frontend/provenance.h"
#include "ops/autodiff/region_copier.h"
#include "ops/primitives/control.h"
#include "ops/primitives/math.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/type_rules.h"

namespace sluice::autodiff {
namespace {

using ValueSet = std::unordered_set<ValueKey>;

bool CanHaveGradient(Value value) {
  return IsFloat(value.dtype()) && ElementCount(SizesOf(value)) > 0;
}

std::vector<Value> GradientTargets(Value value) {
  const Node& node = *value.node();
  return node.op->role == Role::kReroute ? std::vector(node.inputs.begin() + 1, node.inputs.end())
                                         : SourcesOf(value);
}

// The values on a path from a source to a seed, those inside regions included.
ValueSet FindActive(const std::vector<Seed>& seeds, const std::vector<Value>& sources,
                    int64_t first_id) {
  std::unordered_map<ValueKey, std::vector<Value>> users;
  std::vector<Value> pending;
  for (const Seed& seed : seeds) {
    if (CanHaveGradient(seed.value) && users.try_emplace(KeyOf(seed.value)).second)
      pending.push_back(seed.value);
  }
  while (!pending.empty()) {
    const Value user = pending.back();
    pending.pop_back();
    if (user.node()->id < first_id) continue;
    for (const Value target : GradientTargets(user)) {
      if (!CanHaveGradient(target)) continue;
      if (!users.contains(KeyOf(target))) pending.push_back(target);
      users[KeyOf(target)].push_back(user);
    }
  }
  ValueSet active;
  for (pending = sources; !pending.empty();) {
    const auto entry = users.find(KeyOf(pending.back()));
    pending.pop_back();
    if (entry == users.end() || !active.insert(entry->first).second) continue;
    pending.insert(pending.end(), entry->second.begin(), entry->second.end());
  }
  return active;
}

// The gradients of the parts of a split are padded with zeros, and are better joined than added.
std::optional<Value> AsConcatenation(std::vector<Value> terms) {
  const auto is_padding = [](Value term) {
    return term.node()->op->name == "pad" && primitive::IsZeros(term.node()->inputs[1]);
  };
  if (!std::ranges::all_of(terms, is_padding)) return std::nullopt;
  const auto low = [](Value term) { return term.node()->attributes.Get(primitive::kLowAttr); };
  std::ranges::sort(terms, {}, low);
  const Sizes whole = SizesOf(terms[0]);
  const Sizes first = SizesOf(terms[0].node()->inputs[0]);
  const int64_t axis =
      std::ranges::mismatch(whole, first, [](Size a, Size b) { return Same(a, b); }).in1 -
      whole.begin();
  if (axis == std::ssize(whole)) return std::nullopt;
  std::vector<Value> parts;
  Size covered = 0;
  for (const Value term : terms) {
    const Value part = parts.emplace_back(term.node()->inputs[0]);
    if (low(term)[axis] != covered || WithDim(part.shape(), axis, whole[axis]) != term.shape())
      return std::nullopt;
    covered += SizeAt(part, axis);
  }
  return covered == whole[axis] ? std::optional(primitive::Concat(parts, axis)) : std::nullopt;
}

// The user's node that a backward pass is for. The pass of a region is part of the one around it.
const Node* AskerIn(const BuildContext& context) {
  const Node* outer = ProvenanceOf(context.provenance).gradients;
  return outer != nullptr ? outer : context.origin;
}

// A contraction is too dear to repeat. To repeat a gather from a table that the loop changes, the
// whole of that table would have to be taped.
bool IsWorthTaping(const Node& node) {
  if (node.op->name != "gather") return node.op->traits.kind == Kind::kContraction;
  Value table = node.inputs[0];
  while (table.node()->op->name == "reshape") table = table.node()->inputs[0];
  return table.node()->region == node.region &&
         Estimate(ElementCount(SizesOf({&node, 0}))) < Estimate(ElementCount(SizesOf(table)));
}

class BackwardPass {
 public:
  BackwardPass(NodeStore& store, ValueSet active) : store_(store), active_(std::move(active)) {}

  void Add(Value value, Value gradient) {
    if (gradient.node() == nullptr || !IsActive(value)) return;
    terms_[KeyOf(value)].push_back(primitive::SumTo(gradient, SizesOf(value)));
    pending_.emplace(value.node()->id, value.node());
  }

  void Run(int64_t first_id) {
    while (!pending_.empty() && pending_.rbegin()->first >= first_id) {
      const Node& node = *pending_.extract(std::prev(pending_.end())).mapped();
      const ContextChange on_behalf =
          OnBehalfOf(store_, node.origin, {ProvenanceOf(node.provenance).iterations, asker_});
      try {
        Differentiate(node);
      } catch (const Error& error) {
        const Diagnostic& diagnostic = error.diagnostics().front();
        if (!diagnostic.subjects.empty()) throw;
        throw Error(
            Blame({.op = node.op, .origin = node.origin, .provenance = store_.context().provenance},
                  diagnostic));
      }
    }
  }

  Value GradientOf(Value value) {
    std::vector<Value>& terms = terms_[KeyOf(value)];
    if (terms.empty()) return primitive::Filled(value, 0);
    if (terms.size() == 1) return terms[0];
    std::optional<Value> total = AsConcatenation(terms);
    if (!total) {
      total = terms[0];
      for (size_t i = 1; i < terms.size(); ++i) total = *total + terms[i];
    }
    terms = {*total};
    return *total;
  }

 private:
  bool IsActive(Value value) const { return active_.contains(KeyOf(value)); }

  void Differentiate(const Node& node) {
    if (node.op->role == Role::kBranch) return DifferentiateBranch(node);
    if (node.op->role == Role::kLoop) return DifferentiateLoop(node);
    if (node.op->role == Role::kReroute) return DifferentiateReroute(node);
    const Value result(&node, 0);
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (!IsActive(node.inputs[i])) continue;
      if (!node.op->gradient) Fail("no-gradient", "`%s` has no gradient", node.op->name);
      Add(node.inputs[i],
          node.op->gradient({{node.inputs, node.attributes}, i, result, GradientOf(result)}));
    }
  }

  void DifferentiateReroute(const Node& node) {
    std::vector<Value> gradients(node.inputs.size() - 1, GradientOf({&node, 0}));
    if (gradients.empty()) return;
    for (const Region* backward : node.regions) {
      RegionCopier copier(store_);
      copier.SetCopy(backward->arguments[0], gradients[0]);
      copier.CopyNodes(*backward, /*with_effects=*/true);
      std::ranges::transform(backward->results, gradients.begin(),
                             [&](Value result) { return copier.CopyOf(result); });
    }
    for (size_t i = 0; i < gradients.size(); ++i) Add(node.inputs[i + 1], gradients[i]);
  }

  void DifferentiateBranch(const Node& branch) {
    const std::vector<Value> captured = ActiveCaptures(branch);
    if (captured.empty()) return;
    std::map<size_t, Value> gradients;
    for (int i = 0; i < std::ssize(branch.types); ++i) {
      if (IsActive({&branch, i})) gradients[i] = GradientOf({&branch, i});
    }
    std::vector<Region*> regions;
    for (const Region* forward : branch.regions) {
      regions.push_back(&primitive::BuildRegion(store_, [&] {
        const int64_t first_id = NextId();
        RegionCopier copier(store_);
        copier.CopyNodes(*forward, /*with_effects=*/false);
        std::vector<Seed> seeds;
        for (const auto& [i, gradient] : gradients)
          seeds.push_back({copier.CopyOf(forward->results[i]), gradient});
        return Backpropagate(store_, seeds, captured, first_id);
      }));
    }
    const std::vector<Value> results = primitive::Branch(branch.inputs[0], regions);
    for (size_t i = 0; i < captured.size(); ++i) Add(captured[i], results[i]);
  }

  void DifferentiateLoop(const Node& loop) {
    const Region& forward = *loop.regions[0];
    const std::vector<Value> captured = ActiveCaptures(loop);
    std::map<int, Value>
        gradients;  // Of the carried values: after the loop, then after an iteration.
    for (int i = 0; i < std::ssize(loop.types); ++i) {
      if (IsActive({&loop, i}) || IsActive(forward.arguments[i]))
        gradients[i] = GradientOf({&loop, i});
    }
    const Value count(&loop, 0);
    primitive::LoopBuilder backward(count > 0);
    const Value iteration = count - 1 - backward.iteration();

    RegionCopier copier(store_);
    for (const Value argument : forward.arguments)
      copier.SetCopy(argument, primitive::Recall(argument, iteration));
    copier.SetCopy(forward.arguments[0], iteration);
    const int64_t first_id = NextId();
    copier.CopyNodes(forward, /*with_effects=*/false, [&](const Node& node) {
      if (!IsWorthTaping(node)) return;
      const Value result(&node, 0);
      // Only the copy leads back to the sources, as the forward loop is before `first_id`.
      copier.SetCopy(result, primitive::Reroute(primitive::Recall(result, iteration),
                                                {copier.CopyOf(result)}));
    });

    std::vector<Seed> seeds;
    std::vector<Value> sources = captured;
    for (auto& [i, gradient] : gradients) {
      gradient = backward.Carry(gradient);
      seeds.push_back({copier.CopyOf(forward.results[i]), gradient});
      sources.push_back(copier.CopyOf(forward.arguments[i]));
    }
    const std::vector<Value> found = Backpropagate(store_, seeds, sources, first_id);
    std::vector<Value> totals;
    for (size_t i = 0; i < captured.size(); ++i) {
      totals.push_back(backward.CarryZeros(captured[i].dtype(), SizesOf(captured[i])));
      backward.SetSuccessor(totals[i], totals[i] + found[i]);
    }
    for (size_t i = 0; i < seeds.size(); ++i)
      backward.SetSuccessor(seeds[i].gradient, found[captured.size() + i]);
    backward.Finish(iteration > 0);

    for (const auto& [i, gradient] : gradients) Add(loop.inputs[i], backward.ResultOf(gradient));
    for (size_t i = 0; i < captured.size(); ++i) Add(captured[i], backward.ResultOf(totals[i]));
  }

  // The active values from outside that a node's regions use, in order of first use.
  std::vector<Value> ActiveCaptures(const Node& owner) const {
    std::vector<Value> captured;
    ValueSet seen;
    const auto consider = [&](Value value) {
      if (IsActive(value) && IsWithin(owner.region, value.node()->region) &&
          seen.insert(KeyOf(value)).second)
        captured.push_back(value);
    };
    for (std::vector<Region*> pending = owner.regions; !pending.empty();) {
      const Region& region = *pending.back();
      pending.pop_back();
      std::ranges::for_each(region.results, consider);
      for (const Node* node : region.nodes) {
        if (node->op == &primitive::RecallOp() && IsActive({node, 0})) {
          Fail("no-gradient",
               "a gradient that passes through a loop cannot be differentiated again");
        }
        std::ranges::for_each(node->inputs, consider);
        pending.insert(pending.end(), node->regions.begin(), node->regions.end());
      }
    }
    return captured;
  }

  int64_t NextId() { return store_.Constant(false).node()->id; }

  NodeStore& store_;
  const Node* asker_ = AskerIn(store_.context());
  ValueSet active_;
  std::unordered_map<ValueKey, std::vector<Value>> terms_;
  std::map<int64_t, const Node*> pending_;  // By id: the nodes whose results have gradients.
};

}  // namespace

std::vector<Value> Backpropagate(NodeStore& store, const std::vector<Seed>& seeds,
                                 const std::vector<Value>& sources, int64_t first_id) {
  BackwardPass pass(store, FindActive(seeds, sources, first_id));
  for (const Seed& seed : seeds) pass.Add(seed.value, seed.gradient);
  pass.Run(first_id);
  std::vector<Value> gradients;
  for (const Value source : sources) gradients.push_back(pass.GradientOf(source));
  return gradients;
}

}  // namespace sluice::autodiff
