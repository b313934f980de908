// For changes to a graph, which are made while it is copied node by node.

#pragma once

#include <string_view>
#include <unordered_map>

#include "frontend/node_store.h"

namespace sluice {

class NodeCopier {
 public:
  NodeCopier(const NodeStore& from, NodeStore& to) : from_(from), to_(to) {}

  // The same node, on the copies of its inputs. It is not in the graph yet.
  Node Mapped(Node node);
  // Empty if it has no copy.
  Value Mapped(Value value) const;
  std::vector<Value> Mapped(std::vector<Value> values) const;

  void Replace(const Node& original, Node copy) {
    copies_[original.id] = &to_.Insert(std::move(copy));
  }
  // A node that has no original, named after `owner`.
  Value Add(const Node& owner, std::string_view role, Node node);
  Value AddConstant(const Node& owner, std::string_view role, const Tensor& value);

  // Copies the graph's outputs and counters, and these of its signatures.
  void Finish(std::vector<Signature> signatures);

 private:
  Region* Mapped(const Region* region);

  const NodeStore& from_;
  NodeStore& to_;
  std::unordered_map<int64_t, const Node*> copies_;  // By the original's id.
  std::unordered_map<const Region*, Region*> regions_;
};

}  // namespace sluice
