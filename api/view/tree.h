#pragma once

#include <string>
#include <vector>

#include "api/view/outline.h"

namespace sluice::view {

// An outline's groups and boxed nodes as one tree of items, with the links between siblings. The
// groups come first. What is changed through it changes only the outline.
class Tree {
 public:
  struct Item {
    int parent = kNone;
    int nodes = 0;
    double position = 0;  // The mean id of those.
    std::vector<int> children;
    std::vector<int> users;
    int links = 0;  // To its users and from its sources.
  };

  explicit Tree(Outline& outline);

  // A group's children, each after its sources as far as cycles allow, and otherwise in order of
  // definition.
  std::vector<int> InOrderOfFlow(int group) const;
  const std::string& LabelOf(int item) const;

  // An empty group, named after the items that will be its first and its last.
  int AddSection(int first, int last, int parent);
  void Move(int item, int group);

  int groups;
  std::vector<Item> items;

 private:
  void Link(const Edge& edge);

  Outline& outline_;
};

}  // namespace sluice::view
