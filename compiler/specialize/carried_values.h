#pragma once

#include <map>
#include <optional>

#include "ops/lists/list.h"
#include "ops/primitives/control.h"

namespace sluice {

// What a loop carries, by position. Only its body shows what shape a list's elements have and how
// long it gets, so a body with lists is expanded until their forms settle:
//
//   do {
//     LoopBuilder builder(enter);
//     arguments = carried.Enter(builder);
//     ...
//   } while (!carried.Finish(builder, successors, again));
class CarriedValues {
 public:
  explicit CarriedValues(const std::map<int, Value>& initial);

  // Gives the body's arguments.
  std::map<int, Value> Enter(primitive::LoopBuilder& builder);
  // Finishes the loop, unless its body has to be expanded again.
  bool Finish(primitive::LoopBuilder& builder, const std::map<int, Value>& successors, Value enter,
              Value again);
  std::map<int, Value> Results(const primitive::LoopBuilder& builder) const;

 private:
  struct CarriedList {
    List initial;
    List argument;
    bool carries_length = false;
    bool carries_items = false;
    std::optional<int32_t> final_length;  // Of one that grows, once that has been worked out.
    bool is_length_certain = true;
  };
  struct CarriedTensor {
    Value initial;
    Value successor;
  };

  Value Carry(primitive::LoopBuilder& builder, Value initial);
  void SetSuccessor(Value argument, Value next);
  // Makes the list's form one that suits `next` too. False if it already did.
  static bool Widen(CarriedList& list, const List& next);
  bool MakeRoom(const std::map<int, Value>& successors, Value enter, Value again);

  std::map<int, Value> initial_;
  std::map<int, Value> arguments_;
  std::map<int, CarriedList> lists_;
  std::map<const Node*, CarriedTensor> tensors_;  // By their argument.
  Region* outside_ = nullptr;
  int attempts_ = 0;
};

}  // namespace sluice
