#pragma once

#include <map>
#include <string>

#include "importers/tensorflow/flow.h"

namespace sluice::tensorflow {

// A model's graph and functions, each linked when it is first needed.
class Library {
 public:
  explicit Library(const ModelRecord& model) : model_(model), top_level_(model.graph) {}

  const ModelRecord& model() const { return model_; }
  const Flow& top_level() const { return top_level_; }
  // Throws if there is none, or if it is not sound.
  const Flow& Function(const std::string& name);
  // The function that a node calls once, whatever its inputs. Empty if it is no such call.
  std::string CalleeOf(const NodeRecord& node) const;
  // About how many nodes a call of the function stands for, with those of its own calls.
  uint64_t InlinedSize(const std::string& function, uint64_t depth = 0);

 private:
  const ModelRecord& model_;
  Flow top_level_;
  std::map<std::string, Flow> functions_;
  std::map<std::string, uint64_t> inlined_sizes_;
};

// The functions that a node calls, branches to or loops over.
std::vector<const GraphRecord*> FunctionsOf(const NodeRecord& node, const ModelRecord& model);

// Looks for a kind of node through those functions.
class NodeSearch {
 public:
  NodeSearch(const ModelRecord& model, bool (*is_wanted)(const NodeRecord&))
      : model_(model), is_wanted_(is_wanted) {}

  // Whether it is one, or leads to one.
  bool FindsIn(const NodeRecord& node, uint64_t depth = 0);

 private:
  const ModelRecord& model_;
  bool (*is_wanted_)(const NodeRecord&);
  std::map<const GraphRecord*, bool> by_function_;
};

}  // namespace sluice::tensorflow
