// An outline in Graphviz's language, without what is set aside.

#include <filesystem>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "api/view/outline.h"
#include "core/diagnostics/portable_site.h"
#include "core/io/json_text.h"
#include "frontend/basic_ops.h"

namespace sluice::view {
namespace {

constexpr size_t kMaxLineLength = 100;  // Graphviz refuses a very long string.
constexpr int kMaxAttachedListed = 4;
constexpr const char* kAlarm = R"(color="#d1242f", penwidth=2)";

// Graphviz reads backslashes and HTML's entities even in a quoted string.
std::string Line(const std::string& text) {
  std::string line = Printable(text);
  if (line.size() > kMaxLineLength) line = line.substr(0, kMaxLineLength) + "…";
  return absl::StrReplaceAll(ValidUtf8(line), {{"\\", "\\\\"}, {"\"", "\\\""}, {"&", "&amp;"}}) +
         "\\l";
}

class DotWriter {
 public:
  explicit DotWriter(const Outline& outline)
      : outline_(outline), subgroups_(outline.groups.size()), members_(outline.groups.size()) {
    for (int i = 1; i < std::ssize(outline.groups); ++i) {
      if (outline.groups[i].kind != Group::Kind::kAside)
        subgroups_[outline.groups[i].parent].push_back(i);
    }
    for (const Entry& entry : outline.entries) {
      if (entry.group != kNone) members_[entry.group].push_back(&entry);
    }
  }

  std::string Write() {
    text_ = R"(digraph sluice {
  graph [fontname="Helvetica", fontsize=11, labeljust=l, labelloc=t, newrank=true, ranksep=0.3,
         style=rounded, color="#afb8c1"];
  node [shape=box, style="rounded,filled", fillcolor=white, color="#57606a", fontname="Helvetica",
        fontsize=10];
  edge [color="#57606a", arrowsize=0.6];
)";
    WriteGroup(0, "  ");
    for (const Edge& edge : outline_.edges) {
      if (outline_.entries[edge.from].is_set_aside) continue;
      absl::StrAppend(&text_, "  n", edge.from, " -> n", edge.to);
      if (edge.is_control) text_ += " [style=dashed]";
      if (edge.is_on_path) absl::StrAppend(&text_, " [", kAlarm, "]");
      text_ += ";\n";
    }
    return text_ + "}\n";
  }

 private:
  void WriteGroup(int group, const std::string& indent) {
    absl::StrAppend(&text_, indent, "label=\"", Line(outline_.groups[group].label), "\";\n");
    for (const Entry* entry : members_[group]) {
      absl::StrAppend(&text_, indent, "n", entry->node->id, " [label=\"", Label(*entry), "\"",
                      Style(*entry), "];\n");
    }
    for (const int subgroup : subgroups_[group]) {
      absl::StrAppend(&text_, indent, "subgraph cluster_", subgroup, " {\n");
      WriteGroup(subgroup, indent + "  ");
      absl::StrAppend(&text_, indent, "}\n");
    }
  }

  std::string Label(const Entry& entry) const {
    const Node& node = *entry.node;
    std::string label = Line(entry.label) + Line(entry.op + ": " + ResultText(outline_, node));
    int attached = 0;
    for (const Value input : node.inputs) {
      if (input.node() == nullptr || input.node()->store != node.store ||
          !outline_.entries[input.node()->id].is_attached || ++attached > kMaxAttachedListed)
        continue;
      const Node& origin = OriginOfAttached(outline_, *input.node());
      label += Line("• " + (origin.op->role == Role::kVariable ? origin.name + ": " : "") +
                    ResultText(outline_, origin));
    }
    if (attached > kMaxAttachedListed)
      label += Line(absl::StrCat("• and ", attached - kMaxAttachedListed, " more"));
    if (const auto site = node.site.text(); site && site->frames.front().line > 0) {
      const SourceFrame& frame = site->frames.front();
      label += Line(absl::StrCat(
          std::filesystem::path(PortablePath(frame.file)).filename().string(), ":", frame.line));
    }
    if (node.defect) label += Line("error: " + ErrorText(node));
    if (entry.is_on_path && node.op == &PlaceholderOp()) label += Line("not fed");
    return label;
  }

  std::string Style(const Entry& entry) const {
    std::string style = entry.is_wanted ? ", peripheries=2" : "";
    if (entry.is_on_path || entry.node->defect) {
      absl::StrAppend(&style, ", ", kAlarm, R"(, fillcolor="#ffebe9")");
    } else if (entry.is_fed) {
      style += R"(, fillcolor="#dafbe1")";
    } else if (outline_.has_run && !entry.is_needed) {
      style += R"(, color="#d0d7de", fontcolor="#8c959f")";
    }
    return style;
  }

  const Outline& outline_;
  std::vector<std::vector<int>> subgroups_;
  std::vector<std::vector<const Entry*>> members_;
  std::string text_;
};

}  // namespace

std::string DotOf(const Outline& outline) { return DotWriter(outline).Write(); }

}  // namespace sluice::view
