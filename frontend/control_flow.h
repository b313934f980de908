// Branches and loops. Each lambda is called once, at once, to record its part of the graph.
//
//   Value y = Cond(x > 0, [&] { return Log(x); }, [] { return 0; });
//   auto [n, rest] = While({0, x}, [](Value n, Value rest) { return rest > 1; },
//                          [](Value n, Value rest) { return std::tuple{n + 1, rest / 2}; });
//
// A lambda may use any value from outside, but its own leave it only as its results. It returns a
// value, a tensor or a number; a vector, array or tuple of those; or an `Effect` or nothing. The
// effects that it builds run whenever it does.

#pragma once

#include <array>
#include <functional>
#include <tuple>
#include <type_traits>
#include <vector>

#include "frontend/value.h"
#include "frontend/variable.h"

namespace sluice {

struct ScanStep {
  std::vector<Operand> state;
  std::vector<Operand> outputs;
};

struct Scanned {
  std::vector<Value> state;    // After the last step.
  std::vector<Value> outputs;  // Those of all steps, along a new first axis.
};

struct ScanOptions {
  bool reverse =
      false;  // Steps go from the last element to the first. Outputs keep their positions.
};

namespace internal {

using Branch = std::function<std::vector<Operand>()>;
using Block = std::function<std::vector<Value>(const std::vector<Value>&)>;
using LoopBody = std::function<std::vector<Operand>(const std::vector<Value>&)>;

// With no results, it gives one value that stands for the effects.
std::vector<Value> Cond(Value predicate, const Branch& if_true, const Branch& if_false,
                        Location location);

std::vector<Value> While(const std::vector<Operand>& initial, const LoopBody& condition,
                         const LoopBody& body, Location location);
Operand InTrainPhase(const Operand& training, const Operand& inference, Location location);

template <typename T>
concept TupleLike = requires { std::tuple_size<T>(); };

template <typename Lambda, typename... Arguments>
std::vector<Operand> ResultsOf(const Lambda& lambda, const Arguments&... arguments) {
  using Result = std::decay_t<decltype(lambda(arguments...))>;
  if constexpr (std::is_void_v<Result> || std::is_same_v<Result, Effect>) {
    lambda(arguments...);
    return {};
  } else if constexpr (std::is_convertible_v<Result, Operand>) {
    return {Operand(lambda(arguments...))};
  } else if constexpr (TupleLike<Result>) {
    return std::apply([](const auto&... each) { return std::vector<Operand>{Operand(each)...}; },
                      lambda(arguments...));
  } else {
    const Result results = lambda(arguments...);
    return {results.begin(), results.end()};
  }
}

template <size_t kCount>
std::array<Value, kCount> ToArray(const std::vector<Value>& values) {
  std::array<Value, kCount> array;
  for (size_t i = 0; i < kCount && i < values.size(); ++i) array[i] = values[i];
  return array;
}

// The results of a branching op, in the form in which `Lambda` returns them.
template <typename Lambda>
auto ShapedLike(const std::vector<Value>& values) {
  using Result = std::decay_t<std::invoke_result_t<Lambda>>;
  const Value first = ToArray<1>(values)[0];
  if constexpr (std::is_void_v<Result> || std::is_same_v<Result, Effect>) {
    return Effect(first);
  } else if constexpr (std::is_convertible_v<Result, Operand>) {
    return first;
  } else if constexpr (TupleLike<Result>) {
    return ToArray<std::tuple_size_v<Result>>(values);
  } else {
    return values;
  }
}

template <typename Lambda>
Branch AsBranch(const Lambda& lambda) {
  return [&] { return ResultsOf(lambda); };
}

template <size_t kCount, typename Lambda>
LoopBody Unpacking(const Lambda& lambda) {
  return [&](const std::vector<Value>& values) {
    return std::apply([&](const auto&... each) { return ResultsOf(lambda, each...); },
                      ToArray<kCount>(values));
  };
}

}  // namespace internal

// Runs one of two branches, by a scalar bool. Their results must agree in element type and shape.
// Gives a `Value`, an array or vector of them, or an `Effect`, to suit the first lambda. If the
// predicate is fed, the placeholders that only the other branch uses need not be.
template <std::invocable IfTrue, std::invocable IfFalse>
auto Cond(Value predicate, const IfTrue& if_true, const IfFalse& if_false,
          Location location = Location::current()) {
  return internal::ShapedLike<IfTrue>(internal::Cond(predicate, internal::AsBranch(if_true),
                                                     internal::AsBranch(if_false), location));
}

// A lambda among those of a `Switch`.
class Case {
 public:
  template <std::invocable Lambda>
  Case(Lambda lambda) : branch_([=] { return internal::ResultsOf(lambda); }) {}

  const internal::Branch& branch() const { return branch_; }

 private:
  internal::Branch branch_;
};

// Runs the branch that a scalar integer numbers, or the last if it numbers none. Gives the results;
// if there are none, one value that stands for the effects.
std::vector<Value> Switch(Value index, const std::vector<Case>& cases,
                          Location location = Location::current());

// Repeats `body` while `condition` gives true. Both take the carried values, one parameter each,
// and `body` returns their successors, which keep their types and shapes. At least one initial
// value must be in a graph.
template <size_t kCount, typename Condition, typename Body>
std::array<Value, kCount> While(
    const Operand (&initial)[kCount],  // NOLINT(*-c-arrays): it counts a braced list.
    const Condition& condition, const Body& body, Location location = Location::current()) {
  return internal::ToArray<kCount>(internal::While({initial, initial + kCount},
                                                   internal::Unpacking<kCount>(condition),
                                                   internal::Unpacking<kCount>(body), location));
}

// The same for a vector of carried values, which the lambdas take as one parameter.
template <typename Initial, typename Condition, typename Body>
std::vector<Value> While(const std::vector<Initial>& initial, const Condition& condition,
                         const Body& body, Location location = Location::current()) {
  return internal::While(
      {initial.begin(), initial.end()},
      [&](const std::vector<Value>& values) { return internal::ResultsOf(condition, values); },
      [&](const std::vector<Value>& values) { return internal::ResultsOf(body, values); },
      location);
}

// Calls `step` on the state and on one element of each sequence, along their first axis.
Scanned Scan(const std::vector<Operand>& initial, const std::vector<Value>& sequences,
             const std::function<ScanStep(const std::vector<Value>& state,
                                          const std::vector<Value>& elements)>& step,
             ScanOptions options = {}, Location location = Location::current());

// The state after each step, for one state and one sequence.
Value Scan(const Operand& initial, Value sequence,
           const std::function<Operand(Value state, Value element)>& step, ScanOptions options = {},
           Location location = Location::current());

// `function` of each element along the first axis.
Value Map(Value sequence, const std::function<Operand(Value element)>& function,
          Location location = Location::current());

// Gives what `Map` gives, but computes all the elements together, as one batch. A function that
// branches, loops, draws random numbers or writes is still taken an element at a time.
//
//   Value each = Vmap(examples, [&](Value x) { return Gradient(Loss(x), weights); });
Value Vmap(Value batch, const std::function<Value(Value)>& function,
           Location location = Location::current());
std::vector<Value> Vmap(const std::vector<Value>& batches, const internal::Block& function,
                        Location location = Location::current());

// `block(x)`. A gradient computes the block again, with the same random numbers, so that what is
// inside it takes no memory between the forward and the backward pass.
Value Recompute(Value x, const std::function<Value(Value)>& block,
                Location location = Location::current());
std::vector<Value> Recompute(const std::vector<Value>& inputs, const internal::Block& block,
                             Location location = Location::current());

// One or the other, by `Graph::TrainingPhase`. Only what the chosen one needs is run.
Value InTrainPhase(const Operand& training, const Operand& inference,
                   Location location = Location::current());

// Two numbers belong to no graph, so this is an operand, which joins that of the op that it is
// given to: `x + InTrainPhase(0.0, 1.0)`.
template <Element A, Element B>
Operand InTrainPhase(A training, B inference, Location location = Location::current()) {
  return internal::InTrainPhase(Operand(training, location), Operand(inference, location),
                                location);
}

}  // namespace sluice
