#pragma once

#include <optional>

#include "core/concurrency/forking.h"
#include "core/concurrency/stack.h"
#include "core/diagnostics/error.h"

namespace sluice {

// `CatchErrors` for a call into a session, which may come from a small stack or beside a fork.
template <typename Body>
auto PublicCall(const Body& body) {
  std::optional<decltype(CatchErrors(body))> result;
  const absl::Status started = CatchErrors([&] {
    const Busy busy;
    WithEnoughStack([&] { result.emplace(CatchErrors(body)); });
  });
  return result ? *std::move(result) : started;
}

}  // namespace sluice
