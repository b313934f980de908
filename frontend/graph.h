#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "frontend/signature.h"
#include "frontend/value.h"
#include "frontend/variable.h"

namespace sluice {

class ContextChange;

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
  // The graph that `value` is in, or a new one if it is in none.
  static Graph Of(Value value);

  // An input that each run that needs it must feed. A name that is taken gets a numeric suffix.
  Value Placeholder(std::string_view name, DType dtype, Shape shape,
                    Location location = Location::current());
  // An input that is `fallback` unless it is fed.
  Value Placeholder(std::string_view name, DType dtype, Shape shape, const Operand& fallback,
                    Location location = Location::current());

  Value Constant(Tensor tensor, Location location = Location::current());

  // State that a session keeps from run to run, and initialises on first use. Its shape must be
  // static. A name that is taken gets a numeric suffix, except in a scope that shares variables.
  sluice::Variable Variable(std::string_view name, const Operand& initial,
                            VariableOptions options = {}, Location location = Location::current());
  // This form also serves inside a branch or a loop, as the initialiser is built outside them.
  sluice::Variable Variable(std::string_view name, DType dtype, const Dims& dims,
                            const Initializer& initializer, VariableOptions options = {},
                            Location location = Location::current());

  // Those under a scope such as "encoder" or "encoder/dense_1", in order of definition.
  std::vector<sluice::Variable> Variables(std::string_view scope = "") const;
  std::vector<sluice::Variable> TrainableVariables(std::string_view scope = "") const;

  // The scalar bool placeholder "training", which layers consult. It is added when first asked for.
  Value TrainingPhase(Location location = Location::current());

  // Decides the values of the random ops that are added from now on. It is zero at first. In a
  // loaded model, it also fixes the seed that each session would draw for the ops that have none.
  void set_seed(uint64_t seed);

  // The value called "node" or "node:output".
  absl::StatusOr<Value> Find(std::string_view name) const;

  // What is fetched when nothing else is asked for: for a loaded model, its results.
  std::vector<Value> outputs() const;
  void set_outputs(std::vector<Value> outputs);

  // Fails if its name or one of its keys is taken, or a value is not at this graph's top level.
  absl::Status AddSignature(Signature signature);
  std::vector<Signature> signatures() const;
  // Makes a signature's keys names for their values, ahead of those of nodes, and its outputs the
  // graph's.
  absl::Status UseSignature(std::string_view name);
  // Null if none is in use.
  const Signature* signature() const;

  // The errors of every node so far.
  absl::Status status() const;

 private:
  friend class NodeStore;

  explicit Graph(std::shared_ptr<NodeStore> store) : store_(std::move(store)) {}

  std::shared_ptr<NodeStore> store_;
};

// With `kShareVariables`, a variable whose name exists is that same variable, and layers are
// numbered from 1 again. So a function that is called twice in such a scope has one set of weights.
enum Sharing : bool { kNewVariables, kShareVariables };

// While it lives, the nodes that this thread adds to the graph are named "name/...". Scopes nest.
class Scope {
 public:
  Scope(const Graph& graph, std::string_view name, Sharing sharing = kNewVariables);
  // In the graph of `value`.
  Scope(Value value, std::string_view name, Sharing sharing = kNewVariables);
  // "stem_1", then "stem_2": what a layer uses.
  static Scope Numbered(const Graph& graph, std::string_view stem);
  ~Scope();

  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;

 private:
  Graph graph_;
  std::unique_ptr<ContextChange> change_;
};

}  // namespace sluice
