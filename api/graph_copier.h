// For changes to a graph, which are made while it is copied node by node.

#pragma once

#include <initializer_list>
#include <string_view>

#include "frontend/graph.h"
#include "frontend/hash_tables.h"
#include "frontend/node_store.h"

namespace sluice {

// An op's name without its format's prefix.
std::string_view KindOf(const Node& node);
bool IsAmong(const Node& node, std::initializer_list<std::string_view> kinds);

class GraphCopier {
 public:
  explicit GraphCopier(Graph original) : original_(std::move(original)) {}

  // The same node, on the copies of its inputs. It is not in the graph yet.
  Node Mapped(const Node& original);
  void Replace(const Node& original, Node copy);
  // A node that has no original, named after `owner`.
  Value Add(const Node& owner, std::string_view role, Node node);
  Value AddConstant(const Node& owner, std::string_view role, const Tensor& value);

  // `signatures` are some of the original's.
  Graph Finish(std::vector<Signature> signatures);

 private:
  NodeStore& store() const { return NodeStore::Of(graph_); }
  Value Mapped(Value value) const;
  std::vector<Value> Mapped(std::vector<Value> values) const;
  Region* Mapped(const Region* region);

  Graph original_;
  Graph graph_;
  HashMap<const Node*, const Node*> copies_;
  HashMap<const Region*, Region*> regions_;
};

}  // namespace sluice
