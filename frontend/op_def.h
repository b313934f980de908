// How an op is defined. There are two kinds. A primitive has a reference evaluation, and every back
// end generates code for it. A composite has an expansion into other ops, which runs once the
// shapes are known. All the functions here report a problem by calling `Fail`.

#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/diagnostics/error.h"
#include "frontend/common_attributes.h"
#include "frontend/traits.h"
#include "frontend/value.h"

namespace sluice {

class NodeStore;

// The inputs and attributes of one application of an op. `Input` is a type, a value or a tensor.
template <typename Input>
struct OpArguments {
  std::span<const Input> inputs;
  const Attributes& attributes;

  const Input& operator[](size_t index) const {
    if (index >= inputs.size()) {
      Fail("invalid-argument", "the op has %s, which is too few",
           CountOf(std::ssize(inputs), "input"));
    }
    return inputs[index];
  }
  template <typename Key>
  bool Has(const Key& key) const {
    return attributes.Has(key);
  }
  template <typename T, typename Stored>
  decltype(auto) Get(const Attr<T, Stored>& key) const {
    return attributes.Get(key);
  }
  // For a foreign op.
  template <typename T>
  const T& Get(std::string_view name) const {
    return attributes.Get<T>(name);
  }
};

// Element types are known here. Shapes need not be, except for a primitive that is not
// element-wise.
using Inference = OpArguments<TensorType>;

// Every shape is known here, perhaps symbolically, and so is that of every value made from the
// inputs.
struct Expansion : OpArguments<Value> {
  NodeStore& store;

  Value Constant(Tensor tensor) const;
  // The elements of a value that decides a shape. It may be computed from constants, from shapes,
  // and from small feeds, in which case the plan is made again for each of their values.
  Tensor Known(Value value) const;
  // The same for integers. Those that are computed from open sizes stay symbolic.
  symbolic::Sizes KnownSymbolically(Value value) const;
};

struct Evaluation : OpArguments<Tensor> {
  const TensorType& result;
};

// Asks for the gradient of one float input, given that of the result.
struct Backward : OpArguments<Value> {
  size_t input;
  Value result;
  Value gradient;
};

// What a type rule or an expansion returns: one `T`, or any number.
template <typename T>
struct OneOrMany : std::vector<T> {
  OneOrMany() = default;
  OneOrMany(T one) : std::vector<T>{std::move(one)} {}
  OneOrMany(std::vector<T> many) : std::vector<T>(std::move(many)) {}
};
using Types = OneOrMany<TensorType>;
using Values = OneOrMany<Value>;

// Of values or of tensors.
std::vector<TensorType> TypesOf(const auto& items) {
  std::vector<TensorType> types;
  for (const auto& item : items) types.push_back(item.type());
  return types;
}

// How an op's nodes take part in the walks over a graph.
enum class Role : uint8_t {
  kCompute,
  kEffect,    // Inside a region, it runs whenever the region does.
  kVariable,  // Its input, if it has one, initialises it, and is no part of a run.
  kRead,      // Its first input is a variable, which it reads when it runs.
  kWrite,     // The same, and its result is the variable's new value.
  kArgument,  // Of a region; the attribute `index` says which.
  kBranch,    // Its first input picks one of its regions.
  kLoop,      // See `Region`.
  kReroute,   // It is its first input, but its gradient goes to the others.
  kHost,      // The session runs it, outside compiled code.
};

struct OpDef {
  // Primitives are in lower case, as in the dialect; composites as in the API; foreign ops have a
  // prefix, as in "tf.Conv2D".
  std::string name;
  // A node has no others, but for annotations. A foreign op leaves this to its own format.
  AttributeSpecs attributes;
  Traits traits;  // Of a primitive.
  // Checks the arguments and gives the types of the outputs. It runs when a node is recorded, and
  // again before an expansion. A foreign op, whose nodes come with types, need not have one.
  std::function<Types(const Inference&)> infer;
  std::function<Values(const Expansion&)> expand;
  // Plain and slow: it folds constants, and the tests hold generated code against it.
  std::function<Tensor(const Evaluation&)> evaluate;
  // Of a primitive. An empty value stands for zeros. A gradient that was broadcast is summed later.
  std::function<Value(const Backward&)> gradient;
  Role role = Role::kCompute;
  // Whether running it twice would show: it prints, or it waits for other processes.
  bool is_observable = false;

  bool is_foreign() const { return name.find('.') != std::string::npos; }
};

// Keeps a definition for the life of the process. Call it to initialise a namespace-scope constant.
const OpDef& RegisterOp(OpDef op);
// The same for a composite without effects, which needs all of these and nothing else.
const OpDef& RegisterComposite(std::string name, AttributeSpecs attributes,
                               decltype(OpDef::infer) infer, decltype(OpDef::expand) expand);

// Throws unless they are what the op declares. Each node passes this when it is made or loaded.
void CheckAttributes(const OpDef& op, const Attributes& attributes);
// Null if there is none.
const OpDef* FindOp(std::string_view name);

// In order of name.
std::vector<const OpDef*> RegisteredOps();

// The graph of the first operand that is in one, or null.
NodeStore* StoreOf(const std::vector<Operand>& operands);

// Adds a node to the graph that the operands belong to. Host tensors and numbers become constants;
// a number takes the type of the first operand that has one of its own.
Value Apply(const OpDef& op, const std::vector<Operand>& operands, Attributes attributes = {},
            Location location = {});

// The same for an op with `count` outputs.
std::vector<Value> ApplyMany(const OpDef& op, const std::vector<Operand>& operands,
                             Attributes attributes, int count, Location location = {});

// For an op whose operands differ in type: turns each into a value of their common graph, a number
// taking the type at its position in `number_types`.
std::vector<Operand> Materialize(const std::vector<Operand>& operands,
                                 const std::vector<DType>& number_types, Location location);

// Whether it is a number whose C++ type was chosen, such as `int64_t{1}`, and not simply how the
// number is written, as `int`, `double`, `float` and `bool` are.
bool IsTypedNumber(const Operand& operand);

// The type that a number takes among `operands`: that of the first value or tensor. Among numbers
// alone, floats outrank integers, and then the widest wins, but `int` and `double`, which give i32
// and f32, yield to any other type of their kind.
DType CommonDType(const std::vector<Operand>& operands);

}  // namespace sluice
