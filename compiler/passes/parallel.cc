#include "compiler/passes/parallel.h"

#include <sys/mman.h>

#include <exception>
#include <system_error>
#include <thread>

#include "compiler/dialect/dialect.h"
#include "core/concurrency/exiting.h"
#include "core/concurrency/interruption.h"

namespace sluice::ir {
namespace {

// More than a pass or a kernel usually takes. LLVM cannot always recover from a failed allocation.
constexpr size_t kHeadroom = 24 << 20;

void RequireHeadroom() {
  void* probe =
      mmap(nullptr, kHeadroom, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (probe == MAP_FAILED) throw std::bad_alloc();
  munmap(probe, kHeadroom);
}

}  // namespace

void CheckMayContinue() {
  Interruption::Check();
  ExitGuard::Check();
  RequireHeadroom();
}

void InParallel(mlir::MLIRContext* context, size_t count, llvm::function_ref<void(size_t)> body) {
  std::vector<std::exception_ptr> failures(count);
  std::atomic<size_t> next = 0;
  const auto work = [&](void (*check)()) {
    for (size_t i = next++; i < count; i = next++) {
      try {
        check();
        body(i);
      } catch (...) {
        failures[i] = std::current_exception();
        next = count;
      }
    }
  };
  {
    const size_t threads =
        std::min<size_t>(context->getLoadedDialect<SluiceDialect>()->threads, count);
    std::vector<std::jthread> helpers;
    try {
      while (helpers.size() + 1 < threads) helpers.emplace_back(work, RequireHeadroom);
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): fewer will do.
    }
    work(CheckMayContinue);
  }
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

}  // namespace sluice::ir
