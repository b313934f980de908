#pragma once

#include <deque>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>
#include <unordered_map>
#include <vector>

#include "frontend/node.h"
#include "frontend/op_def.h"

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
};

// The nodes behind a `Graph`, safe to read and extend from several threads. This class records
// what it is asked for. The specialiser derives from it to expand composites instead, which is how
// one API serves both users and expansions.
class NodeStore {
 public:
  NodeStore() = default;
  virtual ~NodeStore() = default;
  NodeStore(const NodeStore&) = delete;
  NodeStore& operator=(const NodeStore&) = delete;

  // Adds a node, with a defect and unknown types if the call is wrong.
  virtual std::vector<Value> Apply(Call call);
  // See `Expansion::Known`.
  virtual Tensor Known(Value value);

  Value Constant(Tensor tensor, Location location = {});
  // A number becomes a constant of `number_type`.
  Value Materialize(const Operand& operand, DType number_type, Location location);

  // Adds a finished node as it is, for importers. Its name, if it has one, must be free.
  const Node& Insert(Node node);

  // Null if there is none.
  const Node* Find(std::string_view name) const;
  std::vector<const Node*> nodes() const;

  std::vector<Value> outputs() const;
  void set_outputs(std::vector<Value> outputs);

  // Each thread has its own.
  std::string name_prefix() const;
  void set_name_prefix(std::string prefix);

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
  std::map<std::thread::id, std::string> name_prefixes_;
  std::vector<Value> outputs_;
};

}  // namespace sluice
