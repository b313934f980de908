#include "importers/tensorflow/flow.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "importers/tensorflow/signature_binding.h"

namespace sluice::tensorflow {
namespace {

bool IsSound(const Link& link) { return link.node != Link::kBroken; }

std::string TextOf(const NodeRecord& node, std::string_view attribute) {
  if (const auto* text = node.Find<std::string>(attribute)) return *text;
  const auto* tensor = node.Find<Tensor>(attribute);
  return tensor != nullptr && tensor->dtype() == kString ? absl::StrJoin(tensor->strings(), " ")
                                                         : "";
}

// Assertions and prints have constant strings among their data, whose types are in the attribute
// `list`. These join the attribute `message`, so that the node can be compiled. For that, an
// assertion also does without the strings that are computed. The data begins at input `first`.
void FoldText(const GraphRecord& graph, NodeRecord& node, std::vector<Link>& inputs,
              const char* list, size_t first) {
  const auto declared = node.types.find(list);
  if (declared == node.types.end() || declared->second.size() + first != inputs.size()) return;
  std::vector<Link> kept_inputs(inputs.begin(), inputs.begin() + first);
  std::vector<ElementType> kept_types;
  std::string message = TextOf(node, "message");
  for (size_t i = first; i < inputs.size(); ++i) {
    const ElementType& type = declared->second[i - first];
    const NodeRecord* source = IsSound(inputs[i]) ? &graph.nodes[inputs[i].node] : nullptr;
    const bool is_folded = type.dtype == kString &&
                           (node.op == "Assert" || source == nullptr || source->op == "Const");
    if (type.dtype != DType::kUnknown && !is_folded) {
      kept_inputs.push_back(inputs[i]);
      kept_types.push_back(type);
    } else if (source != nullptr) {
      const std::string text = TextOf(*source, source->op == "StringFormat" ? "template" : "value");
      if (!text.empty()) absl::StrAppend(&message, message.empty() ? "" : " ", text);
    }
  }
  inputs = std::move(kept_inputs);
  declared->second = std::move(kept_types);
  node.attributes.Set("message", std::move(message));
}

// A `PrintV2` takes the place of the constant or the `StringFormat` that gives its line.
void AbsorbLine(GraphRecord& graph, Links& links, int print) {
  NodeRecord& node = graph.nodes[print];
  NodeLinks& own = links.of_node[print];
  if (own.inputs.size() != 1 || !IsSound(own.inputs[0])) return;
  const NodeRecord& source = graph.nodes[own.inputs[0].node];
  const NodeLinks& line = links.of_node[own.inputs[0].node];
  node.types["T"] = {{kString, "string"}};
  if (source.op != "Const" && source.op != "StringFormat") return;
  std::string text = TextOf(source, source.op == "Const" ? "value" : "template");
  // The values follow the text anyway.
  for (const std::string mark = TextOf(source, "placeholder");
       !mark.empty() && text.ends_with(mark);) {
    text.resize(text.size() - mark.size());
    absl::StripTrailingAsciiWhitespace(&text);
  }
  node.attributes.Set("message", text);
  node.types["T"] = source.types.contains("T") ? source.types.at("T") : std::vector<ElementType>();
  own.inputs = line.inputs;
  own.controls.insert(own.controls.end(), line.controls.begin(), line.controls.end());
  FoldText(graph, node, own.inputs, "T", 0);
}

void Include(Guard& guard, const Guard& more) {
  for (const Condition& condition : more) {
    if (std::ranges::count(guard, condition) == 0) guard.push_back(condition);
  }
}

}  // namespace

std::string_view KindOf(const NodeRecord& node) {
  return std::string_view(node.op).substr(node.op.starts_with("Ref") ? 3 : 0);
}

bool Implies(const Guard& context, const Guard& guard) {
  return std::ranges::all_of(guard, [&](const Condition& condition) {
    return std::ranges::count(context, condition) > 0;
  });
}

bool Contradicts(const Guard& context, const Guard& guard) {
  return std::ranges::any_of(guard, [&](Condition condition) {
    condition.holds = !condition.holds;
    return std::ranges::count(context, condition) + std::ranges::count(guard, condition) > 0;
  });
}

Flow::Flow(GraphRecord record)
    : graph(std::move(record)), links(LinkNodes(graph)), frames(1), places(graph.nodes.size()) {
  FindFrames();
  for (int position = 0; const int i : links.order) {
    NodeRecord& node = graph.nodes[i];
    if (node.op == "Assert") FoldText(graph, node, links.of_node[i].inputs, "T", 1);
    if (node.op == "Print") FoldText(graph, node, links.of_node[i].inputs, "U", 1);
    if (node.op == "PrintV2") AbsorbLine(graph, links, i);
    places[i].position = position++;
    FindGuard(i);
    NoteUses(i);
  }
}

void Flow::FindFrames() {
  std::map<std::pair<int, std::string>, int> by_name;
  for (const int i : links.order) {
    NodeRecord& node = graph.nodes[i];
    Place& place = places[i];
    std::set<int> sources;
    for (const auto* edges : {&links.of_node[i].inputs, &links.of_node[i].controls}) {
      for (const Link& link : *edges) {
        if (!IsSound(link)) continue;
        const Place& source = places[link.node];
        sources.insert(KindOf(graph.nodes[link.node]) == "Enter" ? source.loop : source.frame);
      }
    }
    if (!sources.empty()) place.frame = *sources.rbegin();
    if (sources.size() > 1)
      node.defect = {.code = "invalid-node", .message = "the node's inputs are in different loops"};
    if (KindOf(node) == "Enter") {
      const auto [entry, is_new] =
          by_name.emplace(std::pair(place.frame, TextOf(node, "frame_name")), frames.size());
      if (is_new) frames.push_back({.parent = place.frame});
      frames[place.loop = entry->second].enters.push_back(i);
    } else if (KindOf(node) == "Exit") {
      place.loop = std::exchange(place.frame, frames[place.frame].parent);
      frames[place.loop].exits.push_back(i);
    } else if (node.op == "LoopCond") {
      frames[place.frame].conditions.push_back(i);
    } else if (IsSound(links.of_node[i].back_edge)) {
      frames[place.frame].merges.push_back(i);
    }
  }
  if (frames.size() == 1) return;
  for (size_t i = 0; i < places.size(); ++i) {
    if (KindOf(graph.nodes[i]) != "Exit") continue;
    links.of_node[i].controls.clear();
    for (const int enter : frames[places[i].loop].enters)
      links.of_node[i].controls.push_back({enter});
  }
  SortNodes(graph, links);
}

Link Flow::SourceOf(Link link) const {
  while (IsSound(link) && KindOf(graph.nodes[link.node]) == "Identity" &&
         links.of_node[link.node].inputs.size() == 1)
    link = links.of_node[link.node].inputs[0];
  return link;
}

bool Flow::IsLoopSwitch(int node) const {
  const std::vector<Link>& inputs = links.of_node[node].inputs;
  return KindOf(graph.nodes[node]) == "Switch" && inputs.size() == 2 && IsSound(inputs[1]) &&
         graph.nodes[inputs[1].node].op == "LoopCond";
}

bool Flow::IsChoice(const Link& link) const {
  return IsSound(link) && KindOf(graph.nodes[link.node]) == "Switch" &&
         links.of_node[link.node].inputs.size() == 2 && !graph.nodes[link.node].defect &&
         !IsLoopSwitch(link.node);
}

bool Flow::IsEnter(const Link& link) const {
  return IsSound(link) && KindOf(graph.nodes[link.node]) == "Enter" &&
         links.of_node[link.node].inputs.size() == 1;
}

Link Flow::OriginOf(Link link) const {
  for (link = SourceOf(link); IsChoice(link) || IsEnter(link);)
    link = SourceOf(links.of_node[link.node].inputs[0]);
  return link;
}

// The gradient of a loop in a conditional tests that conditional's predicate again in its body.
bool Flow::IsSettledOutsideLoop(const Link& choice) const {
  const std::vector<Link>& inputs = links.of_node[choice.node].inputs;
  const Condition own = {OriginOf(inputs[1]), inputs[1], choice.output == 1};
  for (Link data = SourceOf(inputs[0]); IsChoice(data) || IsEnter(data);
       data = SourceOf(links.of_node[data.node].inputs[0])) {
    if (!IsEnter(data)) continue;
    for (Condition outer : places[data.node].guard) {
      outer.source = OriginOf(outer.source);
      if (outer == own) return true;
    }
  }
  return false;
}

Guard Flow::GuardOf(const Link& link) const {
  if (!IsSound(link) || KindOf(graph.nodes[link.node]) == "Enter") return {};
  Guard guard = places[link.node].guard;
  if (!IsChoice(link) || (places[link.node].frame != 0 && IsSettledOutsideLoop(link))) return guard;
  const Link predicate = links.of_node[link.node].inputs[1];
  Link source = SourceOf(predicate);
  while (IsChoice(source)) source = SourceOf(links.of_node[source.node].inputs[0]);
  Include(guard, {{source, predicate, link.output == 1}});
  return guard;
}

void Flow::FindGuard(int node) {
  const NodeLinks& edges = links.of_node[node];
  const std::string_view kind = KindOf(graph.nodes[node]);
  Guard& guard = places[node].guard;
  if (kind == "ControlTrigger") return;
  if (kind == "Merge") {
    if (!edges.inputs.empty()) guard = GuardOf(edges.inputs[0]);
    for (const Link& input : edges.inputs) {
      const Guard own = GuardOf(input);
      std::erase_if(guard, [&](const Condition& condition) { return !Implies(own, {condition}); });
    }
    return;
  }
  for (const Link& input : edges.inputs) {
    if (kind != "Exit") Include(guard, GuardOf(input));
  }
  for (const Link& control : edges.controls) {
    if (IsSound(control) && (kind == "Exit" || KindOf(graph.nodes[control.node]) != "Enter"))
      Include(guard, places[control.node].guard);
  }
}

// The users of a node that cannot run are all that tells how many outputs it has, and of what.
void Flow::NoteUses(int node) {
  const std::vector<Link>& inputs = links.of_node[node].inputs;
  std::vector<DType> declared;
  try {
    const TensorFlowOp* op = FindTensorFlowOp(graph.nodes[node].op);
    if (op != nullptr) declared = DeclaredInputTypes(op->signature, graph.nodes[node]);
  } catch (const Error&) {
    declared.clear();  // Making the user's own node will meet the error again.
  }
  declared.resize(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!IsSound(inputs[i])) continue;
    Place& source = places[inputs[i].node];
    source.users[inputs[i].output].push_back(node);
    DType& used_as = source.used_as[inputs[i].output];
    if (used_as == DType::kUnknown) used_as = declared[i];
  }
}

}  // namespace sluice::tensorflow
