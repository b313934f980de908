#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "frontend/value.h"

namespace sluice {

class NodeStore;

// A record of a computation, which a `Session` runs.
//
//   Graph graph;
//   Value x = graph.Placeholder("x", kF32, {"batch", 3});
//   Value y = Sum(x * 2, {1}).Named("y");
//
// Building never throws: a bad node keeps its diagnostic, which `status` and any run that needs the
// node report. A graph only grows, and may do so on any thread, also while sessions run it. Copies
// of a `Graph` are the same graph.
class Graph {
 public:
  Graph();

  // An input that each run that needs it must feed. A name that is taken gets a numeric suffix.
  Value Placeholder(std::string_view name, DType dtype, Shape shape,
                    Location location = Location::current());
  // An input that is `fallback` unless it is fed.
  Value Placeholder(std::string_view name, DType dtype, Shape shape, const Operand& fallback,
                    Location location = Location::current());

  Value Constant(Tensor tensor, Location location = Location::current());

  // The value called "node" or "node:output".
  absl::StatusOr<Value> Find(std::string_view name) const;

  // What is fetched when nothing else is asked for: for a loaded model, its results.
  std::vector<Value> outputs() const;
  void set_outputs(std::vector<Value> outputs);

  // The errors of every node so far.
  absl::Status status() const;

  // For Sluice's own use.
  NodeStore& store() const { return *store_; }

 private:
  std::shared_ptr<NodeStore> store_;
};

// While it lives, the nodes that this thread adds to the graph are named "name/...". Scopes nest.
class Scope {
 public:
  Scope(const Graph& graph, std::string_view name);
  // In the graph of `value`.
  Scope(Value value, std::string_view name);
  ~Scope();

  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;

 private:
  Scope(NodeStore* store, std::string_view name);

  NodeStore* store_;
  std::string outer_prefix_;
};

}  // namespace sluice
