#include "frontend/node.h"

#include "frontend/basic_ops.h"
#include "frontend/circumstances.h"
#include "frontend/op_def.h"

namespace sluice {

namespace {

// A loaded node goes by the op that its file names, whatever stands in for that.
std::string OpLabel(const Node& node) {
  const std::string& own = node.op->name;
  const size_t dot = own.find('.');
  const char* attribute = own.starts_with("tf.") ? "op_in_file" : "op";
  for (const auto& [name, value] : node.attributes.entries()) {
    const auto* op = std::get_if<std::string>(&value);
    if (dot != std::string::npos && name == attribute && op) return own.substr(0, dot + 1) + *op;
  }
  return own;
}

}  // namespace

bool IsWithin(const Region* inner, const Region* outer) {
  while (inner != outer && inner != nullptr) inner = inner->parent;
  return inner == outer;
}

Subject SubjectOf(const Node& node, std::string summary) {
  Subject subject = {.node = node.name, .summary = std::move(summary)};
  node.site.Describe(subject);
  return subject;
}

Diagnostic DescribeEmpty(Value value, std::string_view action) {
  if (value.outlived_graph()) {
    return {
        .code = "empty-value",
        .message = absl::StrFormat("cannot %s a `Value` whose graph has been destroyed", action),
        .help = "keep the `Graph`, or a session of it, for as long as its values are used"};
  }
  return {.code = "empty-value",
          .message = absl::StrFormat("cannot %s a `Value` that belongs to no graph", action),
          .help =
              "it was never assigned, or was made from values whose graph has been destroyed, "
              "or from host tensors and numbers alone; `graph.Constant` puts one of those in "
              "a graph"};
}

Diagnostic Blame(const Node& node, Diagnostic diagnostic) {
  const Node& culprit = node.origin != nullptr ? *node.origin : node;

  // A layer that is refused leaves only its name, on an `Identity`.
  const bool is_stand_in = culprit.defect && culprit.op == &IdentityOp();
  diagnostic.subjects.insert(diagnostic.subjects.begin(),
                             SubjectOf(culprit, is_stand_in ? "" : OpLabel(culprit)));
  if (const Node* gradients = CircumstancesOf(node.circumstances).gradients) {
    diagnostic.subjects[0].summary += ", in its gradient";
    diagnostic.related.push_back(SubjectOf(*gradients, "asks for that gradient"));
  }
  return diagnostic;
}

}  // namespace sluice
