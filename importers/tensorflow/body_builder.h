#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "core/limits.h"
#include "importers/tensorflow/library.h"
#include "importers/tensorflow/op_emitter.h"

namespace sluice::tensorflow {

bool WritesVariable(const NodeRecord& node);

// What the builders of one model share.
struct Workshop {
  Library& library;
  Emitter& emitter;
  OpEmitter& ops;
  std::vector<std::string> calls;  // The functions that are being built, outermost first.
  uint64_t depth = 0;              // Of regions.
  uint64_t inlined_nodes = 0;      // Those beyond one for each of the top level's.
  NodeSearch writes = {library.model(), WritesVariable};
  // A call that writes variables starts from the writes before it in the file, as a branch does.
  // TensorFlow leaves out the control input that says so if one of the call's arguments has it.
  bool chains_reads = false;

  // Throws if there is no room for so many more.
  void RequireRoom(uint64_t nodes) const;

  // One more level of regions, for as long as the result lives.
  [[nodiscard]] auto Descend() {
    limits::kNesting.Check(depth + 1, "the model's calls, branches and loops nest");
    ++depth;
    return absl::Cleanup([this] { --depth; });
  }
};

// The ops that have regions or make them, in order.
std::vector<std::string> FlowOpNames();

// Makes the nodes of the top level, or of one call of a function. Whatever is wrong with a node
// becomes its defect. A node that runs under a condition is made when a `Merge` asks for it, and
// one in a loop when an `Exit` does.
//
// Calls are in function_calls.cc, `Merge` in merges.cc and `Exit` in frames.cc.
class BodyBuilder {
 public:
  // All that the body does comes after `awaited`.
  BodyBuilder(Workshop& workshop, const Flow& flow, std::string prefix,
              std::vector<const Node*> awaited = {});

  void BuildTopLevel();
  // Gives the function's return: its inputs are the results, and its controls the effects.
  Task BuildFunction(const std::vector<Wire>& arguments);

  // Null unless the node is outside all regions.
  const Emitted* AtTopLevel(int node) const;

 private:
  struct Made {
    Emitted emitted;
    Guard context;  // It has a value whenever this holds.
  };

  const NodeRecord& record(int node) const { return flow_.graph.nodes[node]; }
  const NodeLinks& links(int node) const { return flow_.links.of_node[node]; }

  Task TaskFor(int node) const;
  std::vector<TensorType> TypesFromUses(int node) const;
  Wire WireOf(const Link& link, const Guard& context) const;
  void Connect(int node, const Guard& context, Task& task) const;
  void Remember(int node, Emitted emitted, const Guard& context);
  // Makes those of `roots`, and of what they need, that run whenever `context` holds.
  void Ensure(const std::vector<Link>& roots, const Guard& context);
  void Make(int node, const Guard& context);
  Emitted Dispatch(int node, const Guard& context, Task& task);

  Task BuildCallee(const Task& task, const std::string& function, std::string_view role,
                   const std::vector<Wire>& arguments, std::vector<const Node*> awaited);
  // Makes the effects run whenever the current region does, and gives the results.
  std::vector<Wire> Return(const Task& exit);
  // For a node in error: makes it wait for a node of each op that Sluice lacks in its functions.
  void AwaitUnsupportedOps(Task& task);
  Emitted EmitCall(const Task& task, const std::string& function);
  std::vector<Wire> Inline(const Task& task, const std::string& function, std::string_view role,
                           const std::vector<Wire>& arguments);
  Emitted EmitConditional(const Task& task);
  Emitted EmitWhile(const Task& task);

  // One of the things that a `Merge` may give.
  struct Candidate {
    Link link;
    Guard guard;
    int index;
  };
  // `give` gets the first candidate that is live, or null.
  using Giver = std::function<std::vector<Wire>(const Candidate*, const Guard&)>;
  std::vector<Wire> Choose(const Task& task, std::vector<Candidate> candidates,
                           const Guard& context, const Giver& give);
  void AwaitLiveControls(int node, const Guard& context, Task& task);
  Emitted EmitMerge(int node, const Guard& context, Task& task);

  Emitted EmitExit(int node, const Guard& context, Task& task);
  Emitted EmitFrame(const Frame& frame, const Guard& context, const Task& task);

  Workshop& workshop_;
  Emitter& emitter_;
  const Flow& flow_;
  std::string prefix_;
  std::vector<const Node*> awaited_;
  std::vector<std::optional<Made>> made_;
  std::vector<int> history_;  // The nodes in `made_`, in the order of their making.
  std::vector<bool> changes_state_;
  std::map<int, Emitted> loops_;  // By frame.
};

}  // namespace sluice::tensorflow
