#include "frontend/node.h"

#include "frontend/circumstances.h"
#include "frontend/op_def.h"

namespace sluice {

bool IsWithin(const Region* inner, const Region* outer) {
  while (inner != outer && inner != nullptr) inner = inner->parent;
  return inner == outer;
}

Subject SubjectOf(const Node& node, std::string summary) {
  Subject subject = {.node = node.name, .summary = std::move(summary)};
  node.site.Describe(subject);
  return subject;
}

Diagnostic Blame(const Node& node, Diagnostic diagnostic) {
  const Node& culprit = node.origin != nullptr ? *node.origin : node;
  diagnostic.subjects.insert(diagnostic.subjects.begin(), SubjectOf(culprit, culprit.op->name));
  if (const Node* gradients = CircumstancesOf(node.circumstances).gradients) {
    diagnostic.subjects[0].summary += ", in its gradient";
    diagnostic.related.push_back(SubjectOf(*gradients, "asks for that gradient"));
  }
  return diagnostic;
}

}  // namespace sluice
