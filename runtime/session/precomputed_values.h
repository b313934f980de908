#pragma once

#include <map>
#include <memory>
#include <span>
#include <vector>

#include "executor/executor.h"
#include "runtime/session/variable_store.h"

namespace sluice {

// What a session's programs compute from unwritten variables alone: their packed forms, above all.
// Programs that compute one in the same way share it, for as long as any of them lives.
class PrecomputedValues {
  struct Value {
    std::shared_ptr<void> memory;
    std::vector<uint64_t> versions;  // Of the variables that it was made from.
    bool is_made = false;
  };

 public:
  // One program's values.
  class Share {
   public:
    void* address(size_t position) const { return values_[position]->memory.get(); }

   private:
    friend class PrecomputedValues;

    std::vector<std::shared_ptr<Value>> values_;
    FairMutex mutex_;
    std::vector<uint64_t> versions_;  // Of the program's variables, when all were last up to date.
    bool is_made_ = false;
  };

  explicit PrecomputedValues(Executor& executor) : executor_(executor) {}

  // Finds or allocates the values of a program.
  void Provide(const Program& program, Share& share);

  // Brings them up to date, for a run that holds the program's variables. No run can be reading a
  // value that is stale, as it would hold those variables at their old versions.
  void Refresh(const Program& program, Share& share, std::span<VariableState* const> variables,
               Executor::SlotAddresses slots);

 private:
  void Precompute(const Program& program, Share& share, std::span<VariableState* const> variables,
                  Executor::SlotAddresses slots);

  Executor& executor_;
  FairMutex mutex_;
  std::map<std::string, std::weak_ptr<Value>> by_recipe_;
};

}  // namespace sluice
