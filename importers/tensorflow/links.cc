#include "importers/tensorflow/links.h"

#include <algorithm>
#include <charconv>
#include <span>
#include <unordered_map>

#include "absl/strings/str_cat.h"

namespace sluice::tensorflow {
namespace {

constexpr size_t kMaxRingNodesNamed = 8;

using Positions = std::unordered_map<std::string_view, int>;

Positions IndexByName(const GraphRecord& graph) {
  if (graph.nodes.empty())
    Fail("invalid-file", "`%s` is not a GraphDef with any nodes", graph.file);
  Positions positions;
  for (int i = 0; i < std::ssize(graph.nodes); ++i) {
    const NodeRecord& node = graph.nodes[i];
    if (node.name.empty() || node.op.empty()) {
      Fail("invalid-file", "`%s` is not a sound GraphDef: node %d has no %s", graph.file, i + 1,
           node.name.empty() ? "name" : "op");
    }
    if (!positions.emplace(node.name, i).second) {
      Fail("invalid-file", "`%s` has two nodes called `%s`", graph.file, node.name);
    }
  }
  return positions;
}

Link Resolve(std::string_view input, const Positions& positions) {
  Link link;
  if (const size_t colon = input.rfind(':'); colon != std::string_view::npos) {
    const auto [end, error] = std::from_chars(input.begin() + colon + 1, input.end(), link.output);
    if (error != std::errc() || end != input.end()) return {};
    if (link.output < 0 || link.output >= kMaxOutputs) return {};
    input = input.substr(0, colon);
  }
  if (const auto entry = positions.find(input); entry != positions.end()) link.node = entry->second;
  return link;
}

NodeLinks ResolveInputs(NodeRecord& node, const Positions& positions) {
  NodeLinks links;
  for (const std::string_view input : node.inputs) {
    const bool is_control = input.starts_with('^');
    const Link link = Resolve(input.substr(is_control ? 1 : 0), positions);
    (is_control ? links.controls : links.inputs).push_back(link);
    if (link.node == Link::kBroken) {
      node.defect = {.code = "dangling-input",
                     .message = absl::StrFormat("the input `%s` is not in the graph", input)};
    }
  }
  return links;
}

// A depth-first walk with its own stack, as graphs can be far deeper than the machine's.
class Sorter {
 public:
  Sorter(GraphRecord& graph, Links& links)
      : graph_(graph), links_(links), depth_(graph.nodes.size(), kUnseen) {}

  void SortFrom(int root) {
    if (depth_[root] == kUnseen) Enter(root);
    while (!path_.empty()) {
      Visit& step = path_.back();
      if (Link* link = NextLink(step)) {
        Follow(*link, step.node);
      } else {
        depth_[step.node] = kDone;
        links_.order.push_back(step.node);
        path_.pop_back();
      }
    }
  }

 private:
  static constexpr int kUnseen = -1;
  static constexpr int kDone = -2;

  struct Visit {
    int node;
    size_t links_followed = 0;
  };

  void Enter(int node) {
    depth_[node] = static_cast<int>(path_.size());
    path_.push_back({node});
  }

  Link* NextLink(Visit& step) {
    auto& [inputs, controls, back_edge] = links_.of_node[step.node];
    const size_t i = step.links_followed++;
    if (i < inputs.size()) return &inputs[i];
    return i - inputs.size() < controls.size() ? &controls[i - inputs.size()] : nullptr;
  }

  void Follow(Link& link, int position) {
    NodeRecord& user = graph_.nodes[position];
    if (link.node == Link::kBroken) return;
    // The way back to the top of a TensorFlow 1 loop is no mistake.
    if (user.op.ends_with("Merge") && graph_.nodes[link.node].op.ends_with("NextIteration")) {
      Link& back_edge = links_.of_node[position].back_edge;
      if (back_edge.node != Link::kBroken)
        user.defect = {.code = "invalid-node", .message = "a `Merge` closes two loops"};
      back_edge = link;
      link.node = Link::kBroken;
    } else if (depth_[link.node] == kUnseen) {
      Enter(link.node);
    } else if (depth_[link.node] != kDone) {
      user.defect = DescribeRing(std::span(path_).subspan(depth_[link.node]));
      link.node = Link::kBroken;
    }
  }

  Diagnostic DescribeRing(std::span<const Visit> ring) const {
    std::string message = "the graph has a cycle: ";
    for (const Visit& step : ring.first(std::min(ring.size(), kMaxRingNodesNamed))) {
      absl::StrAppend(&message, "`", graph_.nodes[step.node].name, "` <- ");
    }
    if (ring.size() > kMaxRingNodesNamed) {
      absl::StrAppend(&message, "(", ring.size() - kMaxRingNodesNamed, " more) <- ");
    }
    absl::StrAppend(&message, "`", graph_.nodes[ring.front().node].name, "`");
    return {.code = "cycle", .message = message};
  }

  GraphRecord& graph_;
  Links& links_;
  std::vector<int> depth_;  // Each node's position in `path_`, while it is there.
  std::vector<Visit> path_;
};

}  // namespace

Links LinkNodes(GraphRecord& graph) {
  const Positions positions = IndexByName(graph);
  Links links;
  for (NodeRecord& node : graph.nodes) links.of_node.push_back(ResolveInputs(node, positions));
  SortNodes(graph, links);
  return links;
}

void SortNodes(GraphRecord& graph, Links& links) {
  links.order.clear();
  Sorter sorter(graph, links);
  for (int i = 0; i < std::ssize(graph.nodes); ++i) sorter.SortFrom(i);
}

}  // namespace sluice::tensorflow
