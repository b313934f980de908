// Warns of `[n, 1] - [n]` on its way into a loss. It compares every row with every other, and the
// model trains on that with no error.

#include <unordered_map>
#include "frontend/op_def.h"

#include "frontend/run_checks.h"

namespace sluice {
namespace {

// Whoever adds the axis with `ExpandDims` means to have all the pairs.
bool IsColumnAgainstVector(Value column, Value vector) {
  std::vector<Dim> dims = vector.shape().dims();
  dims.emplace_back(1);
  return vector.rank() > 0 && vector.shape()[-1] != Dim(1) && column.shape() == Shape(dims) &&
         column.node()->op->name != "ExpandDims";
}

bool IsOuterDifference(const Node& node) {
  return node.op->name == "sub" && node.inputs.size() == 2 &&
         (IsColumnAgainstVector(node.inputs[0], node.inputs[1]) ||
          IsColumnAgainstVector(node.inputs[1], node.inputs[0]));
}

Diagnostic Describe(const Node& difference, const Node& reduction) {
  const Value a = difference.inputs[0];
  const Value b = difference.inputs[1];
  Diagnostic warning =
      Blame(difference,
            {.code = "outer-broadcast",
             .message = absl::StrFormat(
                 "%s - %s broadcasts to %s, and `%s` reduces all those pairs", ToString(a.type()),
                 ToString(b.type()), ToString(difference.types[0]), reduction.name),
             .related = {SubjectOf(*a.node(), ToString(a.type())),
                         SubjectOf(*b.node(), ToString(b.type()))},
             .help = absl::StrFormat("to compare row with row, use `Squeeze(..., {-1})` on `%s`; "
                                     "for all the pairs, add its last axis with `ExpandDims`",
                                     (a.rank() > b.rank() ? a : b).name())});
  warning.subjects[0].label = "each row meets every other";
  return warning;
}

std::vector<Diagnostic> FindOuterBroadcasts(const Dependencies& needed) {
  std::unordered_map<const Node*, const Node*>
      behind;  // The difference that a node's elements come from.
  std::vector<Diagnostic> warnings;
  for (const Node* node : needed.nodes()) {
    if (IsOuterDifference(*node)) behind[node] = node;
    const bool reduces = node->op->name == "Mean" || node->op->name == "Sum";
    for (const Value input : node->inputs) {
      const auto entry = behind.find(input.node());
      if (entry == behind.end() || node->types.size() != 1) continue;
      const Node* difference = entry->second;
      if (reduces && node->types[0].shape.rank() == 0) {
        warnings.push_back(Describe(*difference, *node));
      } else if (reduces || node->types[0].shape == input.shape()) {
        behind[node] = difference;
      }
    }
  }
  return warnings;
}

[[maybe_unused]] const bool kRegistered = RegisterRunCheck(FindOuterBroadcasts);

}  // namespace
}  // namespace sluice
