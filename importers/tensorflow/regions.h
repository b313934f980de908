// Branches and loops. The arrays that their regions change become more of their outputs.

#pragma once

#include <functional>
#include <vector>

#include "importers/tensorflow/emitter.h"

namespace sluice::tensorflow {

class BranchBuilder {
 public:
  BranchBuilder(Emitter& emitter, const Task& task) : emitter_(emitter), task_(task) {}

  // Adds a region, in which `build` gives the results.
  void AddRegion(const std::function<std::vector<Wire>()>& build);
  // Makes a value of the last region an output, after the results. Elsewhere it is absent.
  void Export(const Wire& wire) { exports_.emplace_back(regions_.size() - 1, wire); }

  // Makes the task's own node, or a helper.
  Emitted Finish(Value selector, bool is_own);

 private:
  struct Alternative {
    Region* region;
    std::vector<Wire> results;
    std::map<int, Value> arrays;
  };

  Emitter& emitter_;
  const Task& task_;
  std::vector<Alternative> regions_;
  std::vector<std::pair<size_t, Wire>> exports_;
};

struct Loop {
  std::vector<Wire> initial;
  std::vector<bool> is_unchanged;  // The regions see such a value itself, as they do a handle.
  std::vector<Wire> captured;      // What else they use.
  std::function<Value(const std::vector<Wire>&)> condition;
  std::function<std::vector<Wire>(const std::vector<Wire>&)> body;
};

// `arrays_per_handle` arrays, numbered from a multiple of that, are reached through one handle.
Emitted EmitLoop(Emitter& emitter, const Task& task, const Loop& loop, int arrays_per_handle,
                 bool is_own);

}  // namespace sluice::tensorflow
