// The structure of a graph that TensorFlow 1 leaves implicit: which loop each node is in, and under
// which conditions it runs.

#pragma once

#include <map>
#include <string_view>
#include <vector>

#include "importers/tensorflow/links.h"

namespace sluice::tensorflow {

// The op's name without the "Ref" of its form for ref variables.
std::string_view KindOf(const NodeRecord& node);

// That a predicate is true, or that it is false.
struct Condition {
  Link source;     // Of the predicate, before the nodes that only hand it on.
  Link predicate;  // As a `Switch` reads it.
  bool holds;

  bool operator==(const Condition& other) const {
    return source.node == other.source.node && source.output == other.source.output &&
           holds == other.holds;
  }
};

// Conditions that all hold, outermost first.
using Guard = std::vector<Condition>;

bool Implies(const Guard& context, const Guard& guard);
bool Contradicts(const Guard& context, const Guard& guard);

// A TensorFlow 1 loop. Its `Enter` and `Exit` nodes count as being outside it.
struct Frame {
  int parent = 0;
  std::vector<int> enters;
  std::vector<int> exits;
  std::vector<int> merges;  // One for each value that it carries.
  std::vector<int> conditions;
};

struct Flow {
  // Gives the nodes that do not fit a defect. Throws as `LinkNodes` does.
  explicit Flow(GraphRecord record);

  Guard GuardOf(const Link& link) const;
  bool IsLoopSwitch(int node) const;
  // Back through `Identity` nodes.
  Link SourceOf(Link link) const;

  struct Place {
    int frame = 0;  // Zero is outside all loops.
    int loop = 0;   // The frame that an `Enter` leads into, or an `Exit` out of.
    int position = 0;
    Guard guard;
    std::map<int, std::vector<int>> users;  // By output.
    std::map<int, DType> used_as;
  };

  GraphRecord graph;
  Links links;  // Each `Exit` also waits for all the `Enter` nodes of its loop.
  std::vector<Frame> frames;
  std::vector<Place> places;

 private:
  // An output of a `Switch` that is not a loop's own.
  bool IsChoice(const Link& link) const;
  bool IsEnter(const Link& link) const;
  // Back through those too.
  Link OriginOf(Link link) const;
  // Whether the choice holds in every iteration, as its loop would not run otherwise.
  bool IsSettledOutsideLoop(const Link& choice) const;

  void FindFrames();
  void FindGuard(int node);
  void NoteUses(int node);
};

}  // namespace sluice::tensorflow
