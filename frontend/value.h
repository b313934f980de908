#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <ostream>
#include <source_location>
#include <string>
#include <string_view>
#include <utility>

#include "core/shape.h"
#include "core/tensor.h"
#include "frontend/lifetime.h"

// Sluice's own build defines this as `public`. To a program, what follows it is private.
#ifndef SLUICE_INTERNAL
#define SLUICE_INTERNAL private
#endif

namespace sluice {

class NodeStore;
class Variable;
struct Node;

// The last parameter of whatever makes a node. Left to its default, it is the caller's line.
using Location = std::source_location;

// A tensor that a graph will compute. It is a cheap handle, which does not keep its graph alive.
// Once the graph is gone it is empty, as a default-constructed value is, and using it is an error.
//
// A value whose node is in error is poisoned: its type is unknown, it can be used like any other,
// and a run that needs it reports the first cause.
class Value {
 public:
  Value() = default;

  const TensorType& type() const;
  DType dtype() const { return type().dtype; }
  const Shape& shape() const { return type().shape; }
  int rank() const { return shape().rank(); }

  // What feeds and fetches may call it: "dense/add_1", or "split_1:2" for a later output.
  std::string name() const;
  // The same tensor under a name of your choice, within the current scope.
  Value Named(std::string_view name, Location location = Location::current()) const;

  bool empty() const { return node() == nullptr; }

  SLUICE_INTERNAL:
  friend class Variable;
  Value(const Node* node, int index);
  // Together they identify it. The node is null for an empty value.
  const Node* node() const { return outlived_graph() ? nullptr : node_; }
  int index() const { return index_; }

  bool outlived_graph() const { return graph_.has_ended(); }

 private:
  const Node* node_ = nullptr;
  internal::LifetimeWatch graph_;
  int index_ = 0;
};

std::ostream& operator<<(std::ostream& stream, const Value& value);

// An input of an op: a value, a variable, a host tensor or a plain number. A number takes the type
// of the values beside it; with none, it keeps its own, except that a `double` gives f32. An
// operand also carries its line, as operators can have no `Location` parameter.
class Operand {
 public:
  Operand(Value value, Location location = Location::current())
      : value_(value), location_(location) {}
  Operand(Tensor tensor, Location location = Location::current())
      : tensor_(std::move(tensor)), location_(location) {}
  template <Element T>
  Operand(T number, Location location = Location::current())
      : tensor_(number), is_number_(true), location_(location) {}

  Operand(const Variable& variable, Location location = Location::current());

  const Value& value() const { return value_; }
  const std::optional<Tensor>& tensor() const { return tensor_; }
  bool is_number() const { return is_number_; }
  const Location& location() const { return location_; }

 private:
  friend class NodeStore;
  using Recipe = std::function<Value(NodeStore&, DType)>;

  Value value_;
  std::optional<Tensor> tensor_;
  bool is_number_ = false;
  Location location_;
  std::shared_ptr<const Recipe> recipe_;
};

// A node that is run for what it does: a target of a run, or something for other nodes to wait for.
class Effect {
 public:
  Effect() = default;
  Effect(Value value) : value_(value) {}

  std::string name() const { return value_.name(); }
  Effect Named(std::string_view name, Location location = Location::current()) const {
    return value_.Named(name, location);
  }
  // For an assignment, the variable's new value.
  const Value& value() const { return value_; }

 private:
  Value value_;
};

}  // namespace sluice
