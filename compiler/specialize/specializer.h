#pragma once

#include <memory>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "compiler/specialize/piece_runner.h"
#include "compiler/specialize/primitive_store.h"
#include "compiler/specialize/specialization.h"
#include "compiler/specialize/variable_versions.h"

namespace sluice {

namespace primitive {
class LoopBuilder;
}

inline constexpr const char* kDynamicShape = "unsupported-dynamic-shape";

// Does `Specialize` and `SpecializeEagerly`. Plain nodes are in specializer.cc, and those with
// regions in region_expansion.cc, or when they have to be followed as they run, in unrolling.cc.
class Specializer {
 public:
  Specializer(const Request& request, const NeededNodes& needed, const EagerHost* host = nullptr,
              std::shared_ptr<symbolic::SizeSpace> sizes = nullptr);

  Specialization Run() &&;
  EagerResults RunEagerly() &&;

  // How far `Run` gets without data.
  struct Progress {
    struct Expansion {
      bool is_tensor;
      bool is_static;  // It comes from constants and shapes alone.
      Shape shape;
    };
    std::unordered_map<ValueKey, Expansion> expansions;
    std::unordered_set<const Node*> blocked;  // They need data.
    bool has_errors = false;                  // Of any other kind.
    std::vector<Diagnostic> errors;           // Of both kinds.
    bool assumes_feeds = false;
  };
  Progress Explore() &&;

 private:
  // Thrown for a value whose node has failed, as that error has been recorded.
  struct Skipped {};
  struct StageEnded {};
  struct Failure {
    const Node* node;
    Diagnostic diagnostic;
    std::vector<TensorType> operands;  // As they are in this run.
  };
  // A node with regions, and the variables that they write.
  struct Owner {
    const Node& node;
    SeenVersions seen;
    std::vector<const Node*> writes;  // One to each variable.
  };

  void ExpandWhatCanBe();
  void ExpandAll();
  std::vector<Diagnostic> Errors() const;
  std::vector<Sizes> SizesOfFeeds() const;
  const Node& AddPlaceholder(Value value, const TensorType& type);
  Tensor ValueOfInput(const Node& input);
  Tensor Know(Value value);
  // In an eager run. Throws `Skipped` once that has failed, as it may have no further effect.
  std::vector<Tensor> Compute(const std::vector<Value>& values);
  // The expansions of the values that nodes still to be expanded will use.
  std::vector<Value> StillWanted() const;
  // Whether data can be had here: it is at hand, and no region is being built.
  bool IsEager() const { return host_ != nullptr && store_->context().region == nullptr; }

  // These are in stages.cc.
  Selected EndStage(const SelectorCall& call);
  Size CountOfStage(int stage) const;
  std::vector<Value> HandedOn() const;
  void RequireOpenCounts() const;

  Value Lookup(Value value) const;
  void Bind(Value value, Value expanded);
  SeenVersions SeenBy(const Node& node, SeenVersions seen) const;

  // Errors are recorded, and the other nodes still expand.
  void ExpandNodes(const Region* region, const SeenVersions& seen);
  void ExpandPlain(const Node& node, SeenVersions& seen);
  std::vector<Value> Perform(const Node& node, const std::vector<Value>& inputs);
  Value Read(const Node& variable, size_t version);
  Failure FailureOf(const Node& node, Diagnostic diagnostic) const;

  void ExpandOwner(const Node& node, SeenVersions& seen);
  void Survey(const Node& node, Owner& owner, std::vector<const Node*>& writes) const;
  SeenVersions AfterWrites(const Owner& owner) const;
  // The needed outputs of a branch, then the variables that it writes.
  std::vector<Value> ExpandAlternative(const Owner& branch, const Region& region);
  void ExpandBranch(const Owner& branch);
  void ExpandWhile(const Owner& loop, Value enter);
  void ExpandScan(const Owner& loop);
  // False if the scan has to be a loop.
  bool ExpandVectorized(const Owner& loop);
  void ExpandCustomGradient(const Owner& owner);
  // Binds the arguments of a `While`'s condition, and expands that.
  Value AskCondition(const Owner& loop, const std::vector<Value>& carried);
  Size LengthOf(const Node& scan) const;
  Value SequenceOf(const Node& scan, size_t input) const;
  void BindElements(const Node& scan, Value position);

  void ExpandOrUnrollLoop(const Owner& loop);
  bool HoldsGradients(const Node& node) const;
  void UnrollWhile(const Owner& loop, Value enter);
  void UnrollScan(const Owner& loop);
  // The expansions of one value for each that the loop carries; empty for those not needed.
  std::vector<Value> Carried(const Node& loop, const std::vector<Value>& values) const;
  // One iteration, from those to the next.
  std::vector<Value> Iterate(const Owner& loop, const std::vector<Value>& carried);
  void BindOutputs(const Node& loop, const std::vector<Value>& carried);

  // Carries the needed values and the written variables around `iterate`, which gives the
  // condition.
  void BuildLoop(const Owner& loop, Value enter,
                 const std::function<Value(primitive::LoopBuilder&)>& iterate);
  // Runs `expand`. If it fails, and only for shapes, that failure is returned instead of recorded.
  std::optional<Failure> Attempt(const std::function<void()>& expand);
  void FailAtRunTime(Value unless, const Failure& failure);

  const Request& request_;
  const NeededNodes& needed_;
  const EagerHost* host_;
  ReferenceEvaluator evaluator_;
  SizeValues size_values_{evaluator_};
  std::shared_ptr<PrimitiveStore> store_;
  int64_t position_ = 0;  // The id of the node that is being expanded.
  int stages_behind_ = 0;
  std::unordered_set<ValueKey> sources_;  // Of gradients.
  std::unordered_map<ValueKey, Value> values_;
  std::unordered_map<const Node*, SeenVersions> seen_;
  VariableVersions versions_;
  std::vector<Failure> failures_;
  Specialization result_;
};

}  // namespace sluice
