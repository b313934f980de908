#include "ops/autodiff/gradient_paths.h"

#include <algorithm>
#include <deque>
#include <unordered_map>
#include <unordered_set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "frontend/dependencies.h"
#include "frontend/op_def.h"

namespace sluice::autodiff {
namespace {

constexpr size_t kMaxSourcesShown = 4;

// Why a gradient does not pass from a node's result to one of its inputs.
enum class Obstacle : uint8_t { kNone, kStop, kCustom, kWrite, kFlat, kNotFloat };

// A loaded model's lists are recorded as u8. True bytes can only have come from floats by a cast.
bool MayBeFloat(Value value) {
  const DType dtype = value.dtype();
  if (dtype == kU8) return !absl::EndsWithIgnoreCase(value.node()->op->name, "cast");
  return IsFloat(dtype) || dtype == kC64 || dtype == DType::kUnknown;
}

// Loaded models have their own ops of these names.
Obstacle ObstacleOf(const Node& node) {
  const std::string name = absl::AsciiStrToLower(std::string(KindOf(node)));
  if (name == "stopgradient" || name == "preventgradient") return Obstacle::kStop;
  const bool is_flat = name == "floor" || name == "ceil" || name == "round" || name == "rint" ||
                       name == "sign" || name == "floordiv";
  return is_flat ? Obstacle::kFlat : Obstacle::kNone;
}

// Calls `visit(input, obstacle)` for each value whose data goes straight into `value`.
template <typename Visit>
void ForEachInput(Value value, const Visit& visit) {
  const Node& node = *value.node();
  if (node.defect) return;
  const bool is_custom = node.op->name == "CustomGradient";
  const Obstacle own = MayBeFloat(value) ? ObstacleOf(node) : Obstacle::kNotFloat;
  const std::vector<Value> inputs = is_custom ? node.inputs : SourcesOf(value);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].node() == nullptr) continue;
    if (is_custom && i == 0) {
      visit(inputs[i], Obstacle::kCustom);
    } else {
      visit(inputs[i], node.op->role == Role::kWrite && i > 0 ? Obstacle::kWrite : own);
    }
  }
}

struct Blockage {
  Value at;
  Obstacle obstacle = Obstacle::kNone;

  bool has_no_slope() const {
    return obstacle == Obstacle::kFlat || obstacle == Obstacle::kNotFloat;
  }
};

// For each value that `y` depends on, the obstacle nearest to `y` on some path. A stretch of
// integers or bools counts from the node that made them out of floats.
std::unordered_map<ValueKey, Blockage> FindBlockages(Value y) {
  std::unordered_map<ValueKey, Blockage> found = {{KeyOf(y), {}}};
  for (std::deque pending = {y}; !pending.empty(); pending.pop_front()) {
    const Value value = pending.front();
    const Blockage before = found.at(KeyOf(value));
    ForEachInput(value, [&](Value input, Obstacle obstacle) {
      const bool is_first = before.obstacle == Obstacle::kNone && MayBeFloat(input);
      if (found.try_emplace(KeyOf(input), is_first ? Blockage{value, obstacle} : before).second)
        pending.push_back(input);
    });
  }
  return found;
}

std::string LabelOf(const Blockage& blockage) {
  switch (blockage.obstacle) {
    case Obstacle::kCustom:
      return "the gradient goes only to its sources";
    case Obstacle::kWrite:
      return "the gradient goes to the variable, not to what is written";
    case Obstacle::kFlat:
      return "it is flat wherever it has a slope at all";
    case Obstacle::kNotFloat:
      return "it gives " + ToString(blockage.at.dtype());
    default:
      return "the gradient stops here";
  }
}

Subject Describe(const Blockage& blockage) {
  const Node& node = *blockage.at.node();
  Subject subject = SubjectOf(node, node.op->name);
  subject.label = LabelOf(blockage);
  if (blockage.has_no_slope())
    subject.help = "use a smooth op in its place, or give it a gradient with `CustomGradient`";
  return subject;
}

std::string Explanation(const Blockage& blockage) {
  const std::string name = "`" + blockage.at.node()->name + "`";
  return blockage.has_no_slope() ? "behind " + name + ", which is not differentiable"
                                 : "blocked by " + name;
}

}  // namespace

std::unordered_set<ValueKey> ReachedFrom(Value y) {
  std::unordered_set<ValueKey> reached;
  for (std::vector pending = {y}; !pending.empty();) {
    const Value value = pending.back();
    pending.pop_back();
    if (value.node() == nullptr || !MayBeFloat(value) || !reached.insert(KeyOf(value)).second)
      continue;
    ForEachInput(value, [&](Value input, Obstacle obstacle) {
      if (obstacle == Obstacle::kNone) pending.push_back(input);
    });
  }
  return reached;
}

std::vector<Value> BehindFlatOps(Value y, std::vector<Value> sources) {
  if (sources.empty()) return sources;
  const std::unordered_map<ValueKey, Blockage> blockages = FindBlockages(y);
  std::erase_if(sources, [&](Value source) {
    const auto entry = blockages.find(KeyOf(source));
    return entry == blockages.end() || !entry->second.has_no_slope();
  });
  return sources;
}

Diagnostic ExplainNoGradient(Value y, const std::string& what, const std::vector<Value>& sources) {
  Diagnostic diagnostic = {
      .code = "no-gradient",
      .message = absl::StrFormat("no gradient passes from %s to `%s`", what, sources[0].name())};
  if (sources.size() > 1) diagnostic.message += " or " + CountOf(std::ssize(sources) - 1, "other");
  const std::unordered_map<ValueKey, Blockage> blockages = FindBlockages(y);
  std::vector<Subject>& obstacles = diagnostic.related;
  for (const Value source : std::span(sources).first(std::min(sources.size(), kMaxSourcesShown))) {
    const auto entry = blockages.find(KeyOf(source));
    const bool is_connected = entry != blockages.end() && entry->second.at.node() != nullptr;
    diagnostic.subjects.push_back(SubjectOf(
        *source.node(), ToString(source.type()) + ", " +
                            (is_connected ? Explanation(entry->second) : "not connected")));
    if (!is_connected) {
      diagnostic.subjects.back().label = what + " does not depend on this";
    } else if (std::ranges::count(obstacles, entry->second.at.node()->name, &Subject::node) == 0) {
      obstacles.push_back(Describe(entry->second));
    }
  }

  return diagnostic;
}

}  // namespace sluice::autodiff
