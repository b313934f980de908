#include "core/concurrency/stack.h"

#include <pthread.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <new>
#include <optional>
#include <utility>

namespace sluice {
namespace {

constexpr size_t kEnoughBytes = 512 << 10;
constexpr size_t kSpareBytes = 8 << 20;  // Only the pages that are touched take memory.

struct Bounds {
  uintptr_t low = 0;
  size_t size = 0;
};

Bounds BoundsOfThisThread() {
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return {0, SIZE_MAX};
  void* low = nullptr;
  size_t size = 0;
  pthread_attr_getstack(&attributes, &low, &size);
  pthread_attr_destroy(&attributes);
  return {reinterpret_cast<uintptr_t>(low), size};
}

using Stack = std::unique_ptr<void, decltype([](void* low) { munmap(low, kSpareBytes); })>;

Stack NewStack() {
  void* low = mmap(nullptr, kSpareBytes, PROT_READ | PROT_WRITE,
                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  if (low == MAP_FAILED) throw std::bad_alloc();
  mprotect(low, getpagesize(), PROT_NONE);
  return Stack(low);
}

struct Detour {
  absl::FunctionRef<void()> body;
  std::exception_ptr failure;
};

thread_local std::optional<Bounds> bounds;
thread_local Detour* detour = nullptr;

void RunDetour() {
  Detour& own = *detour;
  try {
    own.body();
  } catch (...) {
    own.failure = std::current_exception();
  }
}

[[gnu::noinline]] void CallOnSpareStack(absl::FunctionRef<void()> body) {
  thread_local Stack spare;
  Stack stack = spare ? std::move(spare) : NewStack();
  Detour own = {body};
  ucontext_t here;
  ucontext_t there;
  getcontext(&there);
  there.uc_stack = {.ss_sp = stack.get(), .ss_size = kSpareBytes};
  there.uc_link = &here;
  makecontext(&there, RunDetour, 0);
  const std::optional<Bounds> outer =
      std::exchange(bounds, Bounds{reinterpret_cast<uintptr_t>(stack.get()), kSpareBytes});
  detour = &own;
  swapcontext(&here, &there);
  detour = nullptr;
  bounds = outer;
  spare = std::move(stack);
  if (own.failure) std::rethrow_exception(own.failure);
}

}  // namespace

void WithEnoughStack(absl::FunctionRef<void()> body) {
  if (!bounds) bounds = BoundsOfThisThread();
  // On a fibre's stack, of which nothing is known, this is out of bounds.
  const size_t room = reinterpret_cast<uintptr_t>(__builtin_frame_address(0)) - bounds->low;
  room >= kEnoughBytes&& room <= bounds->size ? body() : CallOnSpareStack(body);
}

}  // namespace sluice
