// Turns reads and writes of variables into plain data flow. Each write makes a version, and each
// node sees the latest version among the writes that it depends on.

#pragma once

#include <map>
#include <memory>
#include <vector>

#include "frontend/node.h"

namespace sluice {

// The versions that a node comes after. Most nodes share theirs with an input, or have none.
class SeenVersions {
 public:
  size_t Of(const Node& variable) const;
  void Advance(const Node& variable, size_t version);
  void Merge(const SeenVersions& other);

 private:
  std::shared_ptr<const std::map<const Node*, size_t>> versions_;
};

class VariableVersions {
 public:
  // The first call gives the value at the start of the run, and has no writer.
  void Add(const Node& variable, Value value, const Node* writer);

  size_t LatestVersion(const Node& variable) const { return versions_.at(&variable).size() - 1; }
  Value At(const Node& variable, size_t version) const {
    return versions_.at(&variable)[version].value;
  }
  Value Latest(const Node& variable) const { return At(variable, LatestVersion(variable)); }

  // Throws unless `write` comes after every write to its variable so far, or is chained.
  void CheckOrdered(const Node& write, const SeenVersions& seen) const;

 private:
  struct Version {
    Value value;
    const Node* writer;
  };
  std::map<const Node*, std::vector<Version>> versions_;
};

inline const Node& VariableOf(const Node& access) { return *access.inputs[0].node(); }

}  // namespace sluice
