#include "compiler/numerics/events.h"

#include <algorithm>

#include <numeric>
#include "absl/strings/str_join.h"
#include "core/elements.h"
#include "frontend/basic_ops.h"
#include "frontend/operand_origins.h"
#include "frontend/provenance.h"
#include "ops/primitives/strided.h"

namespace sluice::numerics {
namespace {

std::string ValueAt(const Origin& origin) {
  return ElementToString(origin.event->result, origin.position);
}

Dims IndexOf(const Origin& origin) {
  Dims index;
  int64_t rest = origin.position;
  for (const int64_t stride : RowMajorStrides(origin.event->result.dims())) {
    index.push_back(rest / stride);
    rest %= stride;
  }
  return index;
}

// "f32[2, 3] from -1 to 4e+30".
std::string Range(const Tensor& tensor) {
  if (tensor.size() == 0) return ToString(tensor.type());
  const std::vector<double> elements = Elements<double>(tensor);
  const auto [least, most] = std::ranges::minmax_element(elements);
  return absl::StrFormat("%s from %s to %s", ToString(tensor.type()),
                         ElementToString(tensor, least - elements.begin()),
                         ElementToString(tensor, most - elements.begin()));
}

// "log(-1) is nan, at [2]".
std::string WhatHappened(const Origin& origin) {
  const auto& [node, operands, result, inherited, iterations] = *origin.event;
  const Dims index = IndexOf(origin);
  // The primitives within an op may have shapes of their own, which would mean nothing to its user.
  const bool has_place = !index.empty() && !node->origin->types.empty() &&
                         node->origin->types[0].shape.Admits(result.dims());
  const std::string place = has_place ? ", at " + ToString(index) : "";
  if (node->op == &PlaceholderOp() && node->origin->op->role != Role::kVariable)
    return "it was given " + ValueAt(origin) + place;
  if (operands.empty()) return "it holds " + ValueAt(origin) + place;

  std::vector<std::string> arguments;
  for (const Tensor& operand : operands) {
    if (node->op->traits.kind != Kind::kElementwise) {
      arguments.push_back(Range(operand));
      continue;
    }
    const Dims strides = BroadcastView(operand.dims(), result.dims()).strides;
    arguments.push_back(ElementToString(
        operand, std::inner_product(index.begin(), index.end(), strides.begin(), int64_t{0})));
  }
  return absl::StrFormat("%s(%s) is %s%s", node->op->name, absl::StrJoin(arguments, ", "),
                         ValueAt(origin), place);
}

}  // namespace

Diagnostic DescribeOrigin(const Origin& first, const Origin& last, const std::string& reached) {
  const Node& node = *first.event->node;
  const bool is_backward = ProvenanceOf(node.provenance).gradients != nullptr;
  const bool is_nan = ValueAt(first) == "nan";
  const bool becomes_nan = first.event != last.event;
  Diagnostic diagnostic = Blame(
      node,
      {.code = "non-finite",
       .message = absl::StrFormat("%s from %s`%s` reaches %s%s", is_nan ? "a NaN" : "an infinity",
                                  is_backward ? "the gradient of " : "", node.origin->name, reached,
                                  becomes_nan ? " as a NaN" : ""),
       .iterations = first.event->iterations});
  diagnostic.subjects[0].label = WhatHappened(first);
  if (node.op != &PlaceholderOp()) AddOperands(*node.origin, {}, diagnostic);
  if (becomes_nan) {
    Subject& subject = diagnostic.related.emplace_back(Blame(*last.event->node, {}).subjects[0]);
    subject.label = WhatHappened(last);
  }
  return diagnostic;
}

}  // namespace sluice::numerics
