// The part of the specialiser that expands branches and loops. A variable that one of them writes
// becomes another of its results.

#include <algorithm>

#include "compiler/specialize/branch_results.h"
#include "compiler/specialize/carried_values.h"
#include "compiler/specialize/specializer.h"
#include "frontend/control_ops.h"
#include "frontend/provenance.h"
#include "ops/autodiff/vectorizer.h"
#include "ops/primitives/control.h"
#include "ops/primitives/math.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/type_rules.h"

namespace sluice {

void Specializer::ExpandOwner(const Node& node, SeenVersions& seen) {
  // Such an input was fed. But the regions were never checked, and no walk has entered them.
  for (const Value input : node.inputs) {
    if (input.dtype() == DType::kUnknown) {
      Fail("unsupported-dtype", "`%s` has no known element type, so no branch or loop can take it",
           input.name());
    }
  }
  Owner owner = {.node = node, .seen = seen};
  std::vector<const Node*> writes;
  Survey(node, owner, writes);
  for (const Node* write : writes) {
    versions_.CheckOrdered(*write, owner.seen);
    const auto is_same = [&](const Node* other) {
      return &VariableOf(*other) == &VariableOf(*write);
    };
    if (std::ranges::none_of(owner.writes, is_same)) owner.writes.push_back(write);
  }
  if (node.op->role == Role::kBranch) {
    ExpandBranch(owner);
  } else if (node.op->role == Role::kLoop) {
    ExpandOrUnrollLoop(owner);
  } else {
    ExpandCustomGradient(owner);
  }
  seen = AfterWrites(owner);
}

// A node comes after all that its regions use.
void Specializer::Survey(const Node& node, Owner& owner, std::vector<const Node*>& writes) const {
  for (Region* region : node.regions) {
    Node exit = {.inputs = region->results, .region = region};
    if (region->condition.node() != nullptr) exit.inputs.push_back(region->condition);
    owner.seen = SeenBy(exit, owner.seen);
    for (const Node* inner : needed_.NodesIn(region)) {
      owner.seen = SeenBy(*inner, owner.seen);
      if (inner->op->role == Role::kWrite) writes.push_back(inner);
      Survey(*inner, owner, writes);
    }
  }
}

SeenVersions Specializer::AfterWrites(const Owner& owner) const {
  SeenVersions seen = owner.seen;
  for (const Node* write : owner.writes)
    seen.Advance(VariableOf(*write), versions_.LatestVersion(VariableOf(*write)));
  return seen;
}

std::vector<Value> Specializer::ExpandAlternative(const Owner& branch, const Region& region) {
  ExpandNodes(&region, AfterWrites(branch));
  std::vector<Value> results;
  for (int i = 0; i < std::ssize(region.results); ++i) {
    if (needed_.Contains({&branch.node, i})) results.push_back(Lookup(region.results[i]));
  }
  for (const Node* write : branch.writes) results.push_back(versions_.Latest(VariableOf(*write)));
  return results;
}

void Specializer::ExpandBranch(const Owner& branch) {
  const Node& node = branch.node;
  const auto finish = [&](const std::vector<Value>& results) {
    auto result = results.begin();
    for (int i = 0; i < std::ssize(node.types); ++i) {
      if (needed_.Contains({&node, i})) Bind({&node, i}, *result++);
    }
    for (const Node* write : branch.writes) versions_.Add(VariableOf(*write), *result++, write);
  };
  const Value selector = Lookup(node.inputs[0]);
  if (selector.rank() != 0)
    Fail("shape-mismatch", "a branch is chosen by a scalar, not by %s", ToString(selector.type()));
  std::optional<size_t> chosen = needed_.ChosenBranch(node);
  if (!chosen && (IsEager() || store_->IsStatic(selector)))
    chosen = ChosenBranch(store_->Known(selector), node.regions.size());
  if (node.op == &RecomputeOp() && !sources_.empty() && !IsEager()) chosen.reset();
  if (chosen) return finish(ExpandAlternative(branch, *node.regions[*chosen]));

  std::vector<Value> before;
  for (const Node* write : branch.writes) before.push_back(versions_.Latest(VariableOf(*write)));
  std::vector<Region*> regions(node.regions.size());
  std::map<size_t, Failure> failed;
  const Region* model = nullptr;
  for (size_t i = 0; i < regions.size(); ++i) {
    const std::optional<Failure> failure = Attempt([&] {
      regions[i] = &primitive::BuildRegion(
          *store_, [&] { return ExpandAlternative(branch, *node.regions[i]); });
    });
    for (size_t w = 0; w < before.size(); ++w)
      versions_.Add(VariableOf(*branch.writes[w]), before[w], branch.writes[w]);
    if (failure) {
      failed.emplace(i, *failure);
      continue;
    }
    if (model == nullptr) model = regions[i];
  }
  for (const auto& [i, failure] : failed) {
    if (model == nullptr) {
      failures_.push_back(failure);
      continue;
    }
    regions[i] = &primitive::BuildRegion(*store_, [&] {
      FailAtRunTime(store_->Constant(false), failure);
      return std::vector(model->results.size(), Absent(*store_));
    });
  }
  if (model != nullptr) finish(JoinBranches(selector, regions));
}

void Specializer::BuildLoop(const Owner& loop, Value enter,
                            const std::function<Value(primitive::LoopBuilder&)>& iterate) {
  const Region& body = *loop.node.regions[0];
  std::map<int, Value> initial;
  std::vector<int> unchanged;  // These stay outside, where they can still decide shapes.
  for (int i = 0; std::cmp_less(i, CarriedCount(loop.node)); ++i) {
    if (!needed_.Contains(body.arguments[i])) continue;
    if (KeyOf(body.results[i]) == KeyOf(loop.node.inputs[i])) {
      unchanged.push_back(i);
    } else {
      initial[i] = Lookup(loop.node.inputs[i]);
    }
  }
  std::vector<Value> before;
  for (const Node* write : loop.writes) before.push_back(versions_.Latest(VariableOf(*write)));
  const size_t earlier_failures = failures_.size();

  for (CarriedValues carried(initial);;) {
    primitive::LoopBuilder builder(enter);
    for (const int i : unchanged) Bind(body.arguments[i], Lookup(loop.node.inputs[i]));
    for (const auto& [i, argument] : carried.Enter(builder)) Bind(body.arguments[i], argument);
    std::vector<Value> variables;
    for (size_t w = 0; w < before.size(); ++w) {
      versions_.Add(VariableOf(*loop.writes[w]), variables.emplace_back(builder.Carry(before[w])),
                    loop.writes[w]);
    }
    const Value again = [&] {
      const ContextChange turn = InIteration(*store_, loop.node, builder.iteration());
      return iterate(builder);
    }();
    if (failures_.size() > earlier_failures) throw Skipped();
    std::map<int, Value> successors;
    for (const auto& [i, value] : initial) successors[i] = Lookup(body.results[i]);
    for (size_t w = 0; w < variables.size(); ++w)
      builder.SetSuccessor(variables[w], versions_.Latest(VariableOf(*loop.writes[w])));
    if (!carried.Finish(builder, successors, enter, again)) continue;

    for (const int i : unchanged) Bind({&loop.node, i}, Lookup(loop.node.inputs[i]));
    for (const auto& [i, result] : carried.Results(builder)) Bind({&loop.node, i}, result);
    for (size_t w = 0; w < variables.size(); ++w)
      versions_.Add(VariableOf(*loop.writes[w]), builder.ResultOf(variables[w]), loop.writes[w]);
    return;
  }
}

Value Specializer::AskCondition(const Owner& loop, const std::vector<Value>& carried) {
  const Region& condition = *loop.node.regions[1];
  for (size_t i = 0; i < carried.size(); ++i) {
    if (needed_.Contains(condition.arguments[i])) Bind(condition.arguments[i], carried[i]);
  }
  ExpandNodes(&condition, AfterWrites(loop));
  const Value again = Lookup(condition.condition);
  CheckPredicate(again.type());
  return again;
}

// The condition is expanded twice: before the loop, and at the end of its body.
void Specializer::ExpandWhile(const Owner& loop, Value enter) {
  const Region& body = *loop.node.regions[0];
  const VariableVersions before = versions_;
  const std::optional<Failure> failure = Attempt([&] {
    BuildLoop(loop, enter, [&](primitive::LoopBuilder&) {
      ExpandNodes(&body, AfterWrites(loop));
      return AskCondition(loop, Carried(loop.node, body.results));
    });
  });
  if (!failure) return;
  const ContextChange first = InIteration(*store_, loop.node, store_->Constant(int64_t{0}));
  FailAtRunTime(!enter, *failure);
  for (const Node* write : loop.writes)
    versions_.Add(VariableOf(*write), before.Latest(VariableOf(*write)), write);
  BindOutputs(loop.node, Carried(loop.node, loop.node.inputs));
}

Size Specializer::LengthOf(const Node& scan) const {
  const Value first = Lookup(scan.inputs[CarriedCount(scan)]);
  if (first.rank() == 0) Fail("shape-mismatch", "the first sequence is a scalar");
  return SizeAt(first, 0);
}

Value Specializer::SequenceOf(const Node& scan, size_t input) const {
  const Size length = LengthOf(scan);
  const Value sequence = Lookup(scan.inputs[input]);
  if (sequence.shape()[0] == Dim(length)) return sequence;
  Fail("shape-mismatch", "the sequence `%s` is %s, but the first has %s", scan.inputs[input].name(),
       ToString(sequence.type()), CountOf(length, "element"));
}

void Specializer::BindElements(const Node& scan, Value position) {
  for (size_t i = CarriedCount(scan); i < scan.inputs.size(); ++i) {
    if (needed_.Contains(scan.regions[0]->arguments[i]))
      Bind(scan.regions[0]->arguments[i], primitive::ElementAt(SequenceOf(scan, i), position));
  }
}

bool Specializer::ExpandVectorized(const Owner& loop) {
  const Node& node = loop.node;
  if (!node.attributes.Has(kVectorizedAttr) || CarriedCount(node) > 0 || !loop.writes.empty())
    return false;
  const Region& body = *node.regions[0];
  const Size length = LengthOf(node);
  const size_t earlier_failures = failures_.size();
  std::vector<Value> batches;
  std::vector<int> outputs;
  const Region& region = primitive::BuildRegion(*store_, [&] {
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (!needed_.Contains(body.arguments[i])) continue;
      const Value batch = batches.emplace_back(SequenceOf(node, i));
      const Sizes sizes = SizesOf(batch);
      Bind(body.arguments[i],
           store_->AddArgument({batch.dtype(), Sizes(sizes.begin() + 1, sizes.end())}));
    }
    ExpandNodes(&body, loop.seen);
    if (failures_.size() > earlier_failures) throw Skipped();
    std::vector<Value> results;
    for (int i = 0; i < std::ssize(node.types); ++i) {
      if (needed_.Contains({&node, i}))
        results.push_back(Lookup(body.results[outputs.emplace_back(i)]));
    }
    return results;
  });
  if (!autodiff::CanVectorize(region)) return false;
  const std::vector<Value> results = autodiff::Vectorize(*store_, region, batches, length);
  for (size_t i = 0; i < outputs.size(); ++i) Bind({&node, outputs[i]}, results[i]);
  return true;
}

// Each output is a carried tensor, into which every step puts its row.
void Specializer::ExpandScan(const Owner& loop) {
  if (ExpandVectorized(loop)) return;
  const Node& node = loop.node;
  const Region& body = *node.regions[0];
  const size_t carried = CarriedCount(node);
  const Size length = LengthOf(node);
  std::map<int, int> outputs;  // Each of the scan's among the loop's.
  const Region* built = nullptr;
  BuildLoop(loop, store_->Constant(length > 0), [&](primitive::LoopBuilder& builder) {
    const Value steps = primitive::SizeValue(*store_, length);
    const Value position = node.attributes.Get(kReverseScanAttr) ? steps - 1 - builder.iteration()
                                                                 : builder.iteration();
    BindElements(node, position);
    ExpandNodes(&body, AfterWrites(loop));
    built = builder.iteration().node()->region;
    for (auto i = static_cast<int>(carried); i < std::ssize(node.types); ++i) {
      if (!needed_.Contains({&node, i})) continue;
      const Value element = Lookup(body.results[i]);
      Sizes sizes = SizesOf(element);
      sizes.insert(sizes.begin(), length);
      outputs[i] = static_cast<int>(built->arguments.size());
      const Value rows = builder.CarryZeros(element.dtype(), sizes);
      builder.SetSuccessor(rows, primitive::WithElement(rows, position, element));
    }
    return builder.iteration() + 1 < steps;
  });
  for (const auto& [i, among_loops] : outputs) Bind({&node, i}, {built->owner, among_loops});
}

void Specializer::ExpandCustomGradient(const Owner& owner) {
  const Node& node = owner.node;
  const Region& backward = *node.regions[0];
  if (!owner.writes.empty())
    Fail("invalid-argument", "a custom gradient cannot write to a variable or draw random numbers");
  const Value y = Lookup(node.inputs[0]);
  std::vector<Value> sources;
  for (size_t i = 1; i < node.inputs.size(); ++i) sources.push_back(Lookup(node.inputs[i]));
  Region& region = primitive::BuildRegion(*store_, [&] {
    Bind(backward.arguments[0], store_->AddArgument(y.type()));
    ExpandNodes(&backward, owner.seen);
    std::vector<Value> gradients;
    for (size_t i = 0; i < sources.size(); ++i) {
      const Value gradient = gradients.emplace_back(Lookup(backward.results[i]));
      if (gradient.type() == sources[i].type()) continue;
      Fail(gradient.dtype() == sources[i].dtype() ? "shape-mismatch" : "type-mismatch",
           "the gradient of `%s` must be %s, not %s", node.inputs[i + 1].name(),
           ToString(sources[i].type()), ToString(gradient.type()));
    }
    return gradients;
  });
  Bind({&node, 0}, primitive::Reroute(y, sources, &region));
}

std::optional<Specializer::Failure> Specializer::Attempt(const std::function<void()>& expand) {
  const int64_t earlier = std::ssize(failures_);
  try {
    expand();
    if (std::ssize(failures_) == earlier) return std::nullopt;
  } catch (const Skipped&) {
    if (std::ssize(failures_) == earlier) throw;
  }
  const auto matters_only_if_run = [](const Failure& failure) {
    return failure.diagnostic.code == "shape-mismatch" || failure.diagnostic.code == "dead-value";
  };
  if (!std::all_of(failures_.begin() + earlier, failures_.end(), matters_only_if_run))
    throw Skipped();
  Failure first = failures_[earlier];
  failures_.resize(earlier);
  return first;
}

void Specializer::FailAtRunTime(Value unless, const Failure& failure) {
  const ContextChange on_behalf(*store_,
                                [&](BuildContext& context) { context.origin = failure.node; });
  primitive::Assert(unless, failure.diagnostic.code, failure.diagnostic.message);
}

}  // namespace sluice
