#include "core/concurrency/exiting.h"

#include <bit>
#include <cstdlib>
#include <tuple>

#include "core/concurrency/futex.h"
#include "core/diagnostics/error.h"

namespace sluice {
namespace {

constexpr std::chrono::seconds kPatience(10);
// Handlers run in reverse order, and static objects come to be all through the first compilations.
// So the handler is registered again at each of the first checks, and then ever more rarely.
constexpr uint64_t kFirstChecks = 64;

constinit std::atomic<uint32_t> guards = 0;
constinit std::atomic<uint64_t> checks = 0;
constinit std::atomic<bool> is_exiting = false;
thread_local bool is_this_thread_exiting = false;

void StopOtherThreads() {
  is_this_thread_exiting = true;
  if (is_exiting.exchange(true)) return;
  const auto end = std::chrono::steady_clock::now() + kPatience;
  for (uint32_t seen = guards; seen > 0 && std::chrono::steady_clock::now() < end; seen = guards)
    SleepWhile(guards, seen, end);
}

void Release() {
  if (--guards == 0 && is_exiting) WakeAll(guards);
}

}  // namespace

ExitGuard::ExitGuard() {
  ++guards;
  try {
    Check();
  } catch (...) {
    Release();
    throw;
  }
}

ExitGuard::~ExitGuard() { Release(); }

void ExitGuard::Check() {
  if (is_exiting && !is_this_thread_exiting) Fail("cancelled", "the process is exiting");
  if (const uint64_t count = ++checks; count <= kFirstChecks || std::has_single_bit(count))
    std::ignore = std::atexit(StopOtherThreads);
}

}  // namespace sluice
