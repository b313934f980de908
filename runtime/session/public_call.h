#pragma once

#include <optional>

#include "core/concurrency/forking.h"
#include "core/concurrency/stack.h"
#include "core/error.h"

namespace sluice {

// `CatchErrors` for a call into a session, which may come from a small stack or beside a fork.
template <typename Body>
auto PublicCall(const Body& body) -> decltype(body()) {
  return CatchErrors([&] {
    const Busy busy;
    std::optional<decltype(body())> result;
    WithEnoughStack([&] { result.emplace(CatchErrors(body)); });
    return std::move(result).value();
  });
}

}  // namespace sluice
