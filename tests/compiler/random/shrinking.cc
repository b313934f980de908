#include "tests/compiler/random/shrinking.h"

#include <ranges>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "frontend/dependencies.h"
#include "frontend/op_def.h"

namespace sluice::testing {
namespace {

std::vector<Value> FetchesOf(const RandomGraph& random) {
  std::vector<Value> values;
  for (const Sample& sample : random.fetches) values.push_back(sample.value);
  return values;
}

bool IsFed(const RandomGraph& random, Value value) {
  return std::ranges::any_of(
      random.feeds, [&](const Feed& feed) { return KeyOf(feed.endpoint.value()) == KeyOf(value); });
}

Dependencies Needed(const RandomGraph& random) {
  return {FetchesOf(random), {}, {.is_given = [&](Value value) { return IsFed(random, value); }}};
}

}  // namespace

std::string FaultIn(const RandomGraph& random, const absl::StatusOr<Fetched>& results) {
  if (!results.ok()) return std::string(results.status().message());
  for (size_t i = 0; i < results->size(); ++i) {
    std::string fault = Disagreement(random.fetches[i], (*results)[i]);
    if (!fault.empty()) return fault;
  }
  return "";
}

std::string FaultOn(const RandomGraph& random, const SessionOptions& options) {
  const std::vector<Value> fetches = FetchesOf(random);
  return FaultIn(random,
                 Session(random.graph, options)
                     .Run(random.feeds, std::vector<Endpoint>(fetches.begin(), fetches.end())));
}

std::string ListNeededNodes(const RandomGraph& random) {
  std::string listing;
  std::set<ValueKey> listed;
  const Dependencies needed = Needed(random);
  for (const Node* node : needed.nodes()) {
    std::vector<std::string> inputs;
    for (const Value input : node->inputs) {
      inputs.push_back(input.name());
      if (IsFed(random, input) && listed.insert(KeyOf(input)).second)
        absl::StrAppend(&listing, input.name(), ": ", ToString(input.type()), ", fed\n");
    }
    absl::StrAppend(&listing, node->region != nullptr ? "  " : "", node->name, ": ",
                    node->types.empty() ? "" : ToString(node->types[0]), " = ", node->op->name, "(",
                    absl::StrJoin(inputs, ", "), ")\n");
  }
  return listing;
}

std::string ShrunkFault(RandomGraph random,
                        const std::function<std::string(const RandomGraph&)>& fault_of) {
  // A feed changes a gradient that would pass through it, and then `expected` no longer holds.
  const auto adopt = [&](RandomGraph candidate) {
    if (fault_of(candidate).empty() || !FaultOn(candidate, {.engine = Engine::kReference}).empty())
      return false;
    random = std::move(candidate);
    return true;
  };
  const std::vector<Sample> steps = random.steps;
  for (const Sample& step : steps) {
    RandomGraph candidate = random;
    candidate.fetches = {step};
    if (adopt(candidate)) break;
  }
  // Some faults need two results at once.
  for (size_t i = random.fetches.size(); i-- > 0 && random.fetches.size() > 1;) {
    RandomGraph candidate = random;
    candidate.fetches.erase(candidate.fetches.begin() + static_cast<int64_t>(i));
    adopt(candidate);
  }
  for (const Sample& step : steps | std::views::reverse) {
    if (!Needed(random).Contains(step.value)) continue;
    RandomGraph candidate = random;
    candidate.feeds.push_back({step.value, step.expected});
    adopt(candidate);
  }
  return fault_of(random) + "\n" + ListNeededNodes(random);
}

}  // namespace sluice::testing
