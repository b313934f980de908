#pragma once

#include <map>
#include <memory>
#include <vector>

#include "compiler/check/pruning.h"
#include "compiler/check/request.h"
#include "core/sizes/names.h"
#include "core/sizes/size_space.h"
#include "frontend/node_store.h"

namespace sluice {

// A plan is made for each value of a feed that decides a shape, which only suits small ones.
inline constexpr int64_t kMaxAssumedElements = 256;

// A request as a graph of primitives in which every shape is known.
struct Specialization {
  // If it was made with open sizes, their symbols, and what has been assumed of them.
  std::shared_ptr<symbolic::SizeSpace> sizes;
  std::shared_ptr<const NodeStore> store;
  std::vector<Value> feeds;  // A placeholder for each feed of the request; or for a piece, what it
                             // is given. Those of a later stage are followed by what it is handed.
  struct Variable {
    const Node* placeholder;  // Its origin is the user's variable.
    Value written;            // Empty if it is only read.
  };
  std::vector<Variable> variables;  // In order of definition.
  std::vector<Value> fetches;
  std::vector<const Node*> effects;  // Those at the top level, which run in this order.
  // The feeds, by position, whose values decided a shape or a branch. It holds for these values
  // only.
  std::map<size_t, Tensor> assumed_feeds;
  std::vector<Extension> extensions;  // Those of `FindExtensions` that the program is to have.
  bool could_speculate = false;  // Whether `Request::grows_in_place` has mattered to expansions.
  // Of a stage but the last. The fetches are the selector's operands, and then what it hands on.
  std::optional<StageEnd> stage_end;

  // The fetches, then the values of the variables that are written.
  std::vector<Value> Results() const;
};

// Expands the needed nodes for the feeds' shapes. The request must have passed `CheckRequest`.
// Throws with the errors of all the nodes that do not accept their inputs.
Specialization Specialize(const Request& request, const NeededNodes& needed);
// The same with a symbol for each size of a feed that the graph leaves open.
Specialization SpecializeOpenly(const Request& request, const NeededNodes& needed);
// In a new space, which has the guards that led to a failure too.
Specialization SpecializeIn(std::shared_ptr<symbolic::SizeSpace> space, const Request& request,
                            const NeededNodes& needed);

// Whether `Specialize` failed for want of data, so that `SpecializeEagerly` may succeed.
bool NeedsData(const Error& error);

// For a request whose shapes depend on data. Whenever a shape needs a value, all that leads to it
// is computed, as a piece of its own; a branch or a loop that varies in shape is followed as it
// goes.
struct EagerHost {
  std::function<Tensor(const Node& variable)> read;
  // Compiles and runs a piece. Without it, or for a small piece, the reference evaluator does that.
  std::function<std::vector<Tensor>(const Specialization& piece, const std::vector<Tensor>& feeds)>
      run;
  // Whether `run` also takes the small pieces, but for arithmetic on shapes and indices.
  bool runs_all_floats = false;
  std::function<void(std::string_view)> print;
  // If there is one, it sees the whole run, its `Results` and its inputs, before the run succeeds.
  std::function<void(const Specialization& graph, std::span<const Tensor> results,
                     const std::function<Tensor(const Node& placeholder)>& input)>
      inspect;
  // Runs an op whose role is `kHost`.
  std::function<std::vector<Tensor>(const Node& node, std::vector<Tensor> inputs)> perform;
};
struct EagerResults {
  std::vector<Tensor> fetches;
  std::map<const Node*, Tensor> written;  // By variable.
};
EagerResults SpecializeEagerly(const Request& request, const NeededNodes& needed,
                               const EagerHost& host);

// The sizes of a feed or a fetch as its caller sees them.
Sizes PortSizesOf(Value value);

// A program with the types of its feeds and fetches, and no code yet.
Program SignatureOf(const Specialization& graph);

// Runs it on the reference evaluator: from the feeds and then the variables, to `Results`.
std::vector<Tensor> Evaluate(const Specialization& graph, std::span<const Tensor> inputs,
                             const std::function<void(std::string_view)>& print);

}  // namespace sluice
