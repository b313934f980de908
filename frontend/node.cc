#include "frontend/node.h"

#include "frontend/basic_ops.h"
#include "frontend/provenance.h"

namespace sluice {

namespace {

// A loaded node goes by the op that its file names, whatever stands in for that.
std::string OpLabel(const Node& node) {
  const std::string& own = node.op->name;
  if (!node.op->is_foreign()) return own;
  const std::string in_file =
      node.attributes.Get(node.attributes.Has(kOpInFileAttr) ? kOpInFileAttr : kUnknownOpAttr);
  return in_file.empty() ? own : own.substr(0, own.find('.') + 1) + in_file;
}

}  // namespace

bool IsWithin(const Region* inner, const Region* outer) {
  while (inner != outer && inner != nullptr) inner = inner->parent;
  return inner == outer;
}

std::string_view KindOf(const Node& node) {
  return std::string_view(node.op->name).substr(node.op->name.find('.') + 1);
}

bool IsAmong(const Node& node, std::initializer_list<std::string_view> kinds) {
  return std::ranges::count(kinds, KindOf(node)) > 0;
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
  if (const Node* gradients = ProvenanceOf(node.provenance).gradients) {
    diagnostic.subjects[0].summary += ", in its gradient";
    diagnostic.related.push_back(SubjectOf(*gradients, "asks for that gradient"));
  }
  return diagnostic;
}

}  // namespace sluice
