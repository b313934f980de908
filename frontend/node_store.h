#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>
#include <unordered_map>
#include <vector>

#include "core/selection.h"
#include "frontend/graph.h"
#include "frontend/node.h"
#include "frontend/op_def.h"
#include "frontend/signature.h"

namespace sluice {

// A request for a node.
struct Call {
  const OpDef* op = nullptr;
  std::vector<Value> inputs;
  Attributes attributes;
  int outputs = 1;
  Location location;
  std::string name;  // Made from the op's name if it is empty.
  bool name_must_be_free = false;
  std::vector<Region*> regions;
  std::vector<const Node*> control_inputs;
  std::function<Types()> infer;  // In place of the op's rule, for types that regions decide.
};

// A request for a size that depends on data. See core/support/selectors.h.
struct SelectorCall {
  support::Selector selector;
  std::vector<Value> operands;
  // The result has so many elements for each one counted, and so many more.
  int64_t width = 0;
  symbolic::Size extra = 0;
};
struct Selected {
  symbolic::Size count;
  Value elements;
};

// The code of an assertion that only checks a guess. See `NodeStore::Speculates`.
inline constexpr const char* kWrongGuess = "wrong-guess";

class SharedCall;

// Where new nodes go. Each thread has its own.
struct BuildContext {
  std::string name_prefix;
  Region* region = nullptr;
  std::vector<const Node*> control_inputs;
  const Node* origin = nullptr;  // See `Node::origin`.
  std::shared_ptr<const Provenance> provenance;
  // In a scope that shares variables, the numbers that layers have taken since it was entered.
  std::shared_ptr<std::map<std::string, int64_t>> shared_numbers;
  // Inside a `Shared` model, the call that is being recorded.
  std::shared_ptr<SharedCall> shared_call;

  bool operator==(const BuildContext&) const = default;
};

// The nodes behind a `Graph`, safe to read and extend from several threads. This class records
// what it is asked for. The specialiser derives from it to expand composites instead, which is how
// one API serves both users and expansions.
class NodeStore : public std::enable_shared_from_this<NodeStore> {
 public:
  NodeStore() = default;
  virtual ~NodeStore() = default;
  NodeStore(const NodeStore&) = delete;
  NodeStore& operator=(const NodeStore&) = delete;

  static NodeStore& Of(const Graph& graph) { return *graph.store_; }
  const internal::Lifetime& lifetime() const { return lifetime_; }
  // A number that only a graph can work out, once it meets one.
  static Operand Deferred(Operand like, Operand::Recipe recipe) {
    like.recipe_ = std::make_shared<const Operand::Recipe>(std::move(recipe));
    return like;
  }

  // Adds a node, with a defect and unknown types if the call is wrong.
  virtual std::vector<Value> Apply(Call call);
  // See `Expansion::Known`.
  virtual Tensor Known(Value value);
  virtual symbolic::Sizes KnownSymbolically(Value value);
  // For an op that the host computes: the elements of an operand, and a result as a value. Unless
  // its operands are constants, such an op cuts the run. See ops/strings/host_op.h.
  virtual Tensor ToHost(Value value) { return Known(value); }
  virtual Value FromHost(Tensor tensor) { return Constant(std::move(tensor)); }
  // Unless its operands are constants, this ends a stage of the run.
  virtual Selected Select(const SelectorCall& call);
  // Whether an expansion may guess that the data is as it usually is. It asserts that, with the
  // code `kWrongGuess`, and a run for which it is not is made again without guesses.
  virtual bool Speculates() { return false; }

  Value Constant(Tensor tensor, Location location = {});
  // A number becomes a constant of `number_type`.
  Value Materialize(const Operand& operand, DType number_type, Location location);

  // Adds a finished node as it is, for importers. Its name, if it has one, must be free.
  const Node& Insert(Node node);

  // Null if there is none.
  const Node* Find(std::string_view name) const;
  // In order of definition, from the one whose id is `first`.
  std::vector<const Node*> nodes(int64_t first = 0) const;
  int64_t size() const { return size_; }

  std::vector<Value> outputs() const;
  void set_outputs(std::vector<Value> outputs);

  // Throws if its name is taken.
  void AddSignature(Signature signature);
  std::vector<Signature> signatures() const;
  // Throws if there is none of that name.
  void UseSignature(std::string_view name);
  // Null if there is none. It lasts as long as the store.
  const Signature* signature_in_use() const { return signature_in_use_; }

  BuildContext context() const;
  void set_context(BuildContext context);

  // An empty region within the current one.
  Region& AddRegion();
  // Adds an argument to the current region.
  Value AddArgument(const TensorType& type, Location location = {});
  // Throws unless a node that is added now may use `value`.
  void CheckUsable(Value value) const;

  // "dense_3": a name for a scope, new in the current one. See `Scope::Numbered`.
  std::string NumberedName(std::string_view stem);
  // Whether that has given out `number` for `stem`, which is in full: "encoder/dense".
  bool HasNumbered(const std::string& stem, int64_t number) const;

  // A trainable variable that some session was to write, or null.
  const Node* trained_variable() const { return trained_variable_; }
  void NoteTrained(const Node& variable) { trained_variable_ = &variable; }

  void set_seed(uint64_t seed);
  // The graph's seed, and how many times it was asked for before.
  std::pair<uint64_t, uint64_t> NextRandomStream();

  // What decides the names and random values of nodes to come. A saved graph keeps it.
  struct Counters {
    std::map<std::string, int64_t> last_scope_number;
    uint64_t seed = 0;
    uint64_t random_streams = 0;
  };
  Counters counters() const;
  void set_counters(Counters counters);

 protected:
  // Runs the op's type rule, and checks that the resulting shapes are possible.
  static std::vector<TensorType> InferTypes(const Call& call);
  static std::vector<Value> OutputsOf(const Node& node);

 private:
  void CheckInputs(const Call& call) const;
  // These two need the lock.
  std::string FreeName(const std::string& stem, bool always_number);
  const Node& Append(Node node);

  mutable std::mutex mutex_;
  std::deque<Node> nodes_;
  std::unordered_map<std::string_view, const Node*> by_name_;
  std::unordered_map<std::string, int64_t> last_suffix_;
  std::deque<Region> regions_;
  std::map<std::thread::id, BuildContext> contexts_;
  Counters counters_;
  std::vector<Value> outputs_;
  std::deque<Signature> signatures_;
  // Each run reads these two, so they need no lock.
  std::atomic<const Signature*> signature_in_use_ = nullptr;
  std::atomic<int64_t> size_ = 0;
  std::atomic<const Node*> trained_variable_ = nullptr;
  internal::Lifetime lifetime_;  // Last, so that it ends before the nodes do.
};

// Changes this thread's context for as long as it lives.
class ContextChange {
 public:
  ContextChange(NodeStore& store, const std::function<void(BuildContext&)>& change);
  ~ContextChange() { store_.set_context(std::move(outer_)); }
  ContextChange(const ContextChange&) = delete;
  ContextChange& operator=(const ContextChange&) = delete;

 private:
  NodeStore& store_;
  BuildContext outer_;
};

ContextChange InRegion(NodeStore& store, Region* region);
// Outside all regions, and waiting for nothing: where placeholders and variables go.
ContextChange AtTopLevel(NodeStore& store);

inline bool IsChained(const Node& node) { return node.attributes.Get(kChainedAttr); }

}  // namespace sluice
