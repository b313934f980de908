#include "compiler/specialize/carried_values.h"

#include <algorithm>

#include "frontend/control_ops.h"
#include "frontend/dependencies.h"
#include "ops/complex/complex.h"
#include "ops/primitives/math.h"
#include "ops/primitives/primitives.h"
#include "ops/reference.h"

namespace sluice {
namespace {

constexpr int kMaxAttempts = 16;
constexpr int64_t kMaxCountedIterations = int64_t{1} << 18;
constexpr int64_t kMaxUnrolledIterations = 1024;

// Whether compiled code may give it other bits in an iteration than the reference evaluator does.
bool MayRoundOtherwise(const Node* node) {
  return node->region != nullptr && node->op->role != Role::kArgument &&
         std::ranges::any_of(node->types, IsFloat, &TensorType::dtype) &&
         !node->op->traits.is_exact;
}

bool IsEmpty(const List& list) {
  const std::optional<Tensor> length = ConstantOf(list.length);
  return !list.has_items() && length && length->item<int32_t>() == 0;
}

}  // namespace

CarriedValues::CarriedValues(const std::map<int, Value>& initial) : initial_(initial) {
  for (const auto& [i, value] : initial) {
    if (!IsList(value)) continue;
    const List list = List::From(value);
    lists_[i].initial = list.separate.empty() ? list : list.Stored(Shape::UnknownRank());
  }
}

Value CarriedValues::Carry(primitive::LoopBuilder& builder, Value initial) {
  const bool is_complex = initial.dtype() == kC64;
  if (is_complex) {
    const ContextChange before_loop = InRegion(*initial.node()->store, outside_);
    initial = Interleaved(initial);
  }
  const Value argument = builder.Carry(initial);
  tensors_[argument.node()] = {initial, argument};
  return is_complex ? Deinterleaved(argument) : argument;
}

void CarriedValues::SetSuccessor(Value argument, Value next) {
  tensors_.at(WithoutComplex(argument).node()).successor = WithoutComplex(next);
}

std::map<int, Value> CarriedValues::Enter(primitive::LoopBuilder& builder) {
  if (++attempts_ > kMaxAttempts)
    Fail("unsupported-dynamic-shape", "the sizes of the loop's lists do not settle");
  outside_ = builder.iteration().node()->region->parent;
  tensors_.clear();
  for (const auto& [i, initial] : initial_) {
    if (!IsList(initial)) {
      arguments_[i] = Carry(builder, initial);
      continue;
    }
    CarriedList& list = lists_.at(i);
    list.argument = list.initial;
    list.argument.needs_room = false;
    if (list.carries_length) list.argument.length = Carry(builder, list.initial.length);
    if (list.carries_items) list.argument.items = Carry(builder, list.initial.items);
    arguments_[i] = list.argument.AsValue();
  }
  return arguments_;
}

bool CarriedValues::Widen(CarriedList& list, const List& next) {
  List& initial = list.initial;
  const bool length_varies = !list.carries_length && !AreSame(next.length, list.argument.length);
  list.carries_length |= length_varies;
  if (next.is_unset() && initial.is_unset()) return length_varies;
  if (next.repeated && initial.repeated && AreSame(*next.repeated, *initial.repeated))
    return length_varies;
  if (next.repeated && initial.is_unset() && IsEmpty(initial)) {
    initial.repeated = next.repeated;
    initial.element_shape = next.element_shape;
    return true;
  }
  const bool is_kept = next.has_items() && KeyOf(next.items) == KeyOf(list.argument.items);
  if (is_kept || (list.carries_items && next.capacity() <= initial.capacity()))
    return length_varies;
  initial = initial.Stored(next.element_shape, next.capacity());
  list.carries_items = true;
  return true;
}

// Runs just the part of the loop that decides how long it goes on and how long its lists get.
bool CarriedValues::MakeRoom(const std::map<int, Value>& successors, Value enter, Value again) {
  std::vector<CarriedList*> growing;
  std::vector<Value> asked = {again};
  for (auto& [i, list] : lists_) {
    const List next = List::From(successors.at(i));
    if (!next.needs_room || list.final_length) continue;
    growing.push_back(&list);
    asked.push_back(next.length);
  }
  if (growing.empty()) return false;

  NodeStore& store = *again.node()->store;
  const size_t first_successor = asked.size();
  std::vector<const Node*> counters;
  std::map<const Node*, Tensor> now;
  for (size_t done = 0; done < asked.size(); ++done) {
    const Dependencies sources({asked[done]}, {});
    for (const Node* node : sources.nodes()) {
      if (!tensors_.contains(node) || now.contains(node)) continue;
      now[node] = store.Known(tensors_.at(node).initial);
      counters.push_back(node);
      asked.push_back(tensors_.at(node).successor);
    }
  }
  // Until such a list has its room, counting would read the wrong elements from it.
  for (const CarriedList* list : growing) {
    if (now.contains(list->argument.items.node()))
      Fail("unsupported-dynamic-shape", "a list grows in a loop whose end depends on that list");
  }

  std::vector<int32_t> longest;
  for (CarriedList* list : growing) {
    list->final_length = longest.emplace_back(store.Known(list->initial.length).item<int32_t>());
  }
  const auto input = [&](const Node& node) {
    return now.contains(&node) ? now.at(&node) : store.Known({&node, 0});
  };
  int64_t iterations = 0;
  for (bool goes_on = store.Known(enter).item<bool>(); goes_on;) {
    if (++iterations > kMaxCountedIterations) {
      Fail("unsupported-dynamic-shape", "a list grows in a loop of over %d iterations",
           kMaxCountedIterations);
    }
    const std::vector<Tensor> results = ReferenceEvaluator(input).Evaluate(asked);
    goes_on = results[0].item<bool>();
    for (size_t i = 0; i < growing.size(); ++i) {
      growing[i]->final_length = results[i + 1].item<int32_t>();
      longest[i] = std::max(longest[i], results[i + 1].item<int32_t>());
    }
    for (size_t i = 0; i < counters.size(); ++i) now[counters[i]] = results[first_successor + i];
  }
  // The compiled loop could end in another iteration. Unrolled, it computes each condition once. A
  // loop that is too long for that has its lists' lengths checked instead.
  const bool may_round = std::ranges::any_of(Dependencies(asked, {}).nodes(), MayRoundOtherwise);
  if (may_round && iterations <= kMaxUnrolledIterations)
    Fail("unsupported-dynamic-shape", "a list grows in a loop whose end depends on rounding");
  for (size_t i = 0; i < growing.size(); ++i) {
    growing[i]->initial = growing[i]->initial.Stored(Shape::UnknownRank(), longest[i]);
    growing[i]->is_length_certain = !may_round;
  }
  return true;
}

bool CarriedValues::Finish(primitive::LoopBuilder& builder, const std::map<int, Value>& successors,
                           Value enter, Value again) {
  NodeStore& store = *again.node()->store;
  bool is_widened = false;
  for (auto& [i, list] : lists_) {
    const ContextChange before_loop = InRegion(store, outside_);
    List next = List::From(successors.at(i));
    if (!next.separate.empty()) next = next.Stored(Shape::UnknownRank());
    is_widened |= Widen(list, next);
  }
  if (is_widened) return false;

  for (const auto& [i, next] : successors) {
    if (!lists_.contains(i)) {
      const TensorType& type = arguments_.at(i).type();
      // A change of rank is refused when the loop is recorded, if it is known by then.
      CheckCarried(i, {type.dtype}, {next.dtype()});
      if (next.type() != type) {
        Fail("unsupported-dynamic-shape",
             "the loop's carried value %d starts as %s, but becomes %s", i, ToString(type),
             ToString(next.type()));
      }
      SetSuccessor(arguments_.at(i), next);
      continue;
    }
    const auto& [initial, argument, carries_length, carries_items, final_length, is_certain] =
        lists_.at(i);
    const List list = List::From(next);
    if (carries_length) SetSuccessor(argument.length, list.length);
    if (carries_items)
      SetSuccessor(argument.items, list.Stored(initial.element_shape, initial.capacity()).items);
  }
  {
    const ContextChange before_loop = InRegion(store, outside_);
    if (MakeRoom(successors, enter, again)) return false;
  }
  for (const auto& [argument, tensor] : tensors_)
    builder.SetSuccessor({argument, 0}, tensor.successor);
  builder.Finish(again);
  return true;
}

std::map<int, Value> CarriedValues::Results(const primitive::LoopBuilder& builder) const {
  const auto result_of = [&](Value argument) {
    const Value result = builder.ResultOf(WithoutComplex(argument));
    return argument.dtype() == kC64 ? Deinterleaved(result) : result;
  };
  std::map<int, Value> results;
  for (const auto& [i, argument] : arguments_) {
    if (!lists_.contains(i)) {
      results[i] = result_of(argument);
      continue;
    }
    const CarriedList& list = lists_.at(i);
    List result = list.initial;
    if (list.carries_length) result.length = builder.ResultOf(list.argument.length);
    if (list.final_length && !list.is_length_certain) {
      primitive::Assert(
          Equal(result.length, *list.final_length), "unsupported-dynamic-shape",
          "rounding has ended the loop sooner than was foreseen, with a list's length at",
          {result.length});
    }
    if (list.final_length) result.length = argument.node()->store->Constant(*list.final_length);
    if (list.carries_items) result.items = result_of(list.argument.items);
    results[i] = result.AsValue();
  }
  return results;
}

}  // namespace sluice
