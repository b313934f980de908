#include "frontend/operand_origins.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "frontend/basic_ops.h"

namespace sluice {
namespace {

constexpr size_t kMaxOperandsShown = 6;

bool HaveSameCallers(const Subject& a, const Subject& b) {
  return std::ranges::equal(a.callers, b.callers, [](const SourceFrame& x, const SourceFrame& y) {
    return x.line == y.line && x.file == y.file;
  });
}

}  // namespace

Diagnostic BlameWithOperands(const Node& node, Diagnostic diagnostic,
                             std::span<const TensorType> actual) {
  const bool is_mismatch =
      diagnostic.code == "shape-mismatch" || diagnostic.code == "type-mismatch";
  const bool wants_operands = is_mismatch && diagnostic.subjects.empty();
  diagnostic = Blame(node, std::move(diagnostic));
  if (wants_operands) AddOperands(node, actual, diagnostic);
  return diagnostic;
}

void AddOperands(const Node& node, std::span<const TensorType> actual, Diagnostic& diagnostic) {
  const Subject user = SubjectOf(node, "");
  for (size_t i = 0; i < node.inputs.size() && i < kMaxOperandsShown; ++i) {
    const Value operand = node.inputs[i];
    if (operand.node()->op == &NumberOp()) continue;
    const std::string role =
        node.inputs.size() == 1 ? "the operand" : absl::StrCat("operand ", i + 1);
    Subject subject = SubjectOf(
        *operand.node(), ToString(i < actual.size() ? actual[i] : operand.type()) + ", " + role);
    subject.node = operand.name();
    if (HaveSameCallers(subject, user)) subject.callers.clear();
    diagnostic.related.push_back(std::move(subject));
  }
}

}  // namespace sluice
