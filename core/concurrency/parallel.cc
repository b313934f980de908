#include "core/concurrency/parallel.h"

#include <atomic>
#include <exception>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "core/concurrency/exiting.h"
#include "core/concurrency/interruption.h"

namespace sluice {
namespace {

thread_local int allowed_threads = 1;

}  // namespace

void InParallel(int threads, size_t count, absl::FunctionRef<void(size_t)> body) {
  std::vector<std::exception_ptr> failures(count);
  std::atomic<size_t> next = 0;
  const auto work = [&](bool is_caller) {
    for (size_t i = next++; i < count; i = next++) {
      try {
        if (is_caller) {
          Interruption::Check();
          ExitGuard::Check();
        }
        body(i);
      } catch (...) {
        failures[i] = std::current_exception();
        next = count;
      }
    }
  };
  {
    std::vector<std::jthread> helpers;
    try {
      while (helpers.size() + 1 < std::min<size_t>(threads, count))
        helpers.emplace_back(work, /*is_caller=*/false);
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): fewer will do.
    }
    work(/*is_caller=*/true);
  }
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

ThreadAllowance::ThreadAllowance(int threads) : outer_(std::exchange(allowed_threads, threads)) {}
ThreadAllowance::~ThreadAllowance() { allowed_threads = outer_; }
int ThreadAllowance::threads() { return allowed_threads; }

}  // namespace sluice
