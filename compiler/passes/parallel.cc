#include "compiler/passes/parallel.h"

#include <sys/mman.h>

#include "compiler/dialect/dialect.h"
#include "core/concurrency/exiting.h"
#include "core/concurrency/interruption.h"
#include "core/concurrency/parallel.h"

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
  sluice::InParallel(context->getLoadedDialect<SluiceDialect>()->threads, count, [&](size_t i) {
    RequireHeadroom();
    body(i);
  });
}

}  // namespace sluice::ir
