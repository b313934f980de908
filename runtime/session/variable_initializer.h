#pragma once

#include <vector>

#include "compiler/check/request.h"
#include "core/concurrency/fair_mutex.h"

namespace sluice {

class SessionState;

// Gives a session's variables their first values, when a run first needs them.
class VariableInitializer {
 public:
  explicit VariableInitializer(SessionState& session) : session_(session) {}

  // Gives the variables memory, and if they have initialisers, values. Those may use the feeds.
  void Provide(const std::vector<const Node*>& variables,
               const std::vector<Request::Feed>& feeds = {});
  // Whether this thread is within `Provide`, so that other threads may be waiting for it.
  bool is_at_work_here() const;

 private:
  SessionState& session_;
  FairMutex mutex_;  // So that racing runs draw first values once.
};

}  // namespace sluice
