#include "compiler/specialize/variable_versions.h"

#include <algorithm>

#include "frontend/node_store.h"

namespace sluice {

size_t SeenVersions::Of(const Node& variable) const {
  if (!versions_) return 0;
  const auto entry = versions_->find(&variable);
  return entry != versions_->end() ? entry->second : 0;
}

void SeenVersions::Advance(const Node& variable, size_t version) {
  if (version <= Of(variable)) return;
  std::map<const Node*, size_t> advanced;
  if (versions_) advanced = *versions_;
  advanced[&variable] = version;
  versions_ = std::make_shared<const std::map<const Node*, size_t>>(std::move(advanced));
}

void SeenVersions::Merge(const SeenVersions& other) {
  if (!other.versions_ || other.versions_ == versions_) return;
  SeenVersions smaller = other;
  if (!versions_ || versions_->size() < other.versions_->size())
    std::swap(versions_, smaller.versions_);
  if (!smaller.versions_) return;
  for (const auto& [variable, version] : *smaller.versions_) Advance(*variable, version);
}

void VariableVersions::Add(const Node& variable, Value value, const Node* writer) {
  versions_[&variable].push_back({value, writer});
}

void VariableVersions::CheckOrdered(const Node& write, const SeenVersions& seen) const {
  const Node& variable = VariableOf(write);
  if (IsChained(write) || seen.Of(variable) == LatestVersion(variable)) return;
  const Node& other = *versions_.at(&variable).back().writer;
  throw Error(Diagnostic{
      .code = "unordered-writes",
      .message = "the run writes to `" + variable.name + "` twice, in no particular order",
      .subjects = {SubjectOf(other, "one write"), SubjectOf(write, "the other")},
      .help = "build the later one under `ControlDependencies` on the earlier"});
}

}  // namespace sluice
