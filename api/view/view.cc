#include "api/view/view.h"

#include "absl/strings/str_cat.h"
#include "api/shape_probe.h"
#include "api/view/outline.h"
#include "core/diagnostics/portable_site.h"
#include "frontend/basic_ops.h"
#include "frontend/node_store.h"
#include "frontend/saved/graph_file.h"

namespace sluice {
namespace view {
namespace {

constexpr size_t kMaxTypesListed = 3;
constexpr int64_t kMaxElementsShown = 6;

std::string OpLabel(const Node& node) {
  for (const auto& [name, value] : node.attributes.entries()) {
    const auto* text = std::get_if<std::string>(&value);
    if (text != nullptr && (name == "op_in_file" || (node.defect && name == "op"))) return *text;
  }
  return std::string(KindOf(node));
}

Outline OutlineOf(const Graph& graph, const ViewOptions& options) {
  Outline outline = {.title = options.title, .has_source_lines = options.source_lines};
  for (const Node* node : NodeStore::Of(graph).nodes())
    outline.entries.push_back({.node = node, .op = OpLabel(*node)});
  const auto lacks_rank = [](const Entry& entry) {
    return std::ranges::any_of(entry.node->types,
                               [](const TensorType& type) { return !type.shape.has_rank(); });
  };
  if (!graph.outputs().empty() && std::ranges::any_of(outline.entries, lacks_rank))
    outline.shapes = ShapesBehind(graph.outputs());
  MarkRun(graph, options, outline);
  Declutter(graph, outline);
  GroupByScope(outline);
  return outline;
}

}  // namespace

const Node& OriginOfAttached(const Outline& outline, const Node& node) {
  const Node* origin = &node;
  while (origin->op->role != Role::kVariable && !origin->inputs.empty() &&
         outline.entries[origin->inputs[0].node()->id].is_attached)
    origin = origin->inputs[0].node();
  return *origin;
}

std::string ErrorText(const Node& node) {
  return node.defect ? Portable(*node.defect, node.site, saved::FilesReadBy(node)).message : "";
}

std::string ResultText(const Outline& outline, const Node& node) {
  if ((node.op == &ConstantOp() || node.op == &NumberOp()) && !node.defect) {
    const auto& value = node.attributes.Get(kValueAttr);
    if (value.rank() <= 1 && value.size() <= kMaxElementsShown)
      return ToString(value.Cast(node.types[0].dtype));
  }
  std::string text;
  const size_t listed = node.types.size() > kMaxTypesListed ? 1 : node.types.size();
  for (size_t i = 0; i < listed; ++i) {
    TensorType type = node.types[i];
    const auto inferred = outline.shapes.find(KeyOf({&node, static_cast<int>(i)}));
    if (!type.shape.has_rank() && inferred != outline.shapes.end()) type.shape = inferred->second;
    absl::StrAppend(&text, i > 0 ? ", " : "", ToString(type));
  }
  if (node.types.size() > listed)
    absl::StrAppend(&text, " and ", node.types.size() - listed, " more");
  return text;
}

}  // namespace view

absl::StatusOr<std::string> ToHtml(const Graph& graph, const ViewOptions& options) {
  return CatchErrors([&] {
    view::Outline outline = view::OutlineOf(graph, options);
    view::FoldSeries(outline);
    view::DivideIntoSections(outline);
    return view::PageOf(outline);
  });
}

absl::StatusOr<std::string> ToDot(const Graph& graph, const ViewOptions& options) {
  return CatchErrors([&] { return view::DotOf(view::OutlineOf(graph, options)); });
}

}  // namespace sluice
