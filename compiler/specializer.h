#pragma once

#include <memory>
#include <vector>

#include "compiler/primitive_store.h"
#include "compiler/specialization.h"
#include "compiler/variable_versions.h"

namespace sluice {

namespace primitive {
class LoopBuilder;
}

// Does `Specialize`. Plain nodes are in specializer.cc, and those with regions in
// region_expansion.cc.
class Specializer {
 public:
  Specializer(const Request& request, const NeededNodes& needed);

  Specialization Run() &&;

 private:
  // Thrown for a value whose node has failed, as that error has been recorded.
  struct Skipped {};
  struct Failure {
    const Node* node;
    Diagnostic diagnostic;
  };
  // A node with regions, and the variables that they write.
  struct Owner {
    const Node& node;
    SeenVersions seen;
    std::vector<const Node*> writes;  // One to each variable.
  };

  const Node& AddPlaceholder(Value value, const TensorType& type);
  Tensor ValueOfInput(const Node& input);

  Value Lookup(Value value) const;
  void Bind(Value value, Value expanded);
  SeenVersions SeenBy(const Node& node, SeenVersions seen) const;

  // Errors are recorded, and the other nodes still expand.
  void ExpandNodes(const Region* region, const SeenVersions& seen);
  void ExpandPlain(const Node& node, SeenVersions& seen);
  Value Read(const Node& variable, size_t version);

  void ExpandOwner(const Node& node, SeenVersions& seen);
  void Survey(const Node& node, Owner& owner, std::vector<const Node*>& writes) const;
  SeenVersions AfterWrites(const Owner& owner) const;
  // The needed outputs of a branch, then the variables that it writes.
  std::vector<Value> ExpandAlternative(const Owner& branch, const Region& region);
  void ExpandBranch(const Owner& branch);
  void ExpandWhile(const Owner& loop);
  void ExpandScan(const Owner& loop);
  void ExpandCustomGradient(const Owner& owner);
  // Carries the needed values and the written variables around `iterate`, which gives the
  // condition.
  void BuildLoop(const Owner& loop, Value enter,
                 const std::function<Value(primitive::LoopBuilder&)>& iterate);
  // Runs `expand`. If it fails, and only for shapes, that failure is returned instead of recorded.
  std::optional<Failure> Attempt(const std::function<void()>& expand);
  void FailAtRunTime(Value unless, const Failure& failure);

  const Request& request_;
  const NeededNodes& needed_;
  std::shared_ptr<PrimitiveStore> store_;
  absl::flat_hash_set<ValueKey> sources_;  // Of gradients.
  absl::flat_hash_map<ValueKey, Value> values_;
  absl::flat_hash_map<const Node*, SeenVersions> seen_;
  VariableVersions versions_;
  std::vector<Failure> failures_;
  Specialization result_;
};

}  // namespace sluice
