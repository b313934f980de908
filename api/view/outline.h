// What a picture of a graph shows, whatever its format.

#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "api/view/view.h"
#include "frontend/node.h"

namespace sluice::view {

inline constexpr int kNone = -1;

// A node's part in the picture.
struct Entry {
  const Node* node = nullptr;
  std::string op;  // As its model's file calls it.

  // Its part in the marked run.
  bool is_wanted = false;
  bool is_needed = false;
  bool is_fed = false;
  bool is_on_path = false;

  // A constant, a variable or a plain read of one is listed in its users' boxes, and has none.
  bool is_attached = false;
  int host = kNone;           // Of such a node: the first with a box that it goes into.
  bool is_set_aside = false;  // It only initialises, saves or restores, or is unused state.

  int group = kNone;  // Of a node that has a box.
  std::string label;  // Its name within that group.
};

// Between nodes that have boxes, by their ids.
struct Edge {
  int from;
  int to;
  bool is_control = false;
  bool is_on_path = false;
};

struct Group {
  enum class Kind : uint8_t {
    kScope,
    kControl,  // A branching node or a loop, with its regions.
    kRegion,
    kSection,  // Some of the children of a group that has too many to show at once.
    kAside,
  };
  Kind kind = Kind::kScope;
  std::string label;
  int parent = kNone;
  bool is_hub = false;  // It is joined to many of its siblings, as gradients and optimisers are.
};

struct Outline {
  std::string title;
  bool has_source_lines = false;
  std::vector<Entry> entries;        // By node id.
  std::map<ValueKey, Shape> shapes;  // Where the graph records no rank.
  std::vector<Edge> edges;
  std::vector<Group> groups;  // The first is the whole graph.
  bool has_run = false;
  std::vector<std::vector<int>> paths;  // From each missing feed to a fetch or a target.
};

// Each of these steps needs those before it.
void MarkRun(const Graph& graph, const ViewOptions& options, Outline& outline);
void Declutter(const Graph& graph, Outline& outline);
void GroupByScope(Outline& outline);
void FoldSeries(Outline& outline);
void DivideIntoSections(Outline& outline);

std::string PageOf(const Outline& outline);
std::string DotOf(const Outline& outline);

// The variable or constant behind an attached node.
const Node& OriginOfAttached(const Outline& outline, const Node& node);
// The types of a node's outputs, or the value of a small constant.
std::string ResultText(const Outline& outline, const Node& node);
// Without absolute paths. Empty unless the node is in error.
std::string ErrorText(const Node& node);

}  // namespace sluice::view
