// Stands in front of glibc's allocator, so that it also sees what generated code might call.

#include "tests/runtime/allocation_counter.h"

#include <atomic>
#include <cerrno>
#include <cstddef>

namespace {

std::atomic<int64_t> allocations = 0;

}  // namespace

int64_t sluice::AllocationsSoFar() { return allocations; }

// NOLINTBEGIN(bugprone-reserved-identifier,misc-*,readability-*): the names are glibc's.
extern "C" {

#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)

// A sanitizer has an allocator of its own, which calls this.
void __sanitizer_malloc_hook(const volatile void*, size_t) { ++allocations; }

#else

static void* Counted(void* memory) {
  ++allocations;
  return memory;
}

void* __libc_malloc(size_t size);
void* __libc_calloc(size_t count, size_t size);
void* __libc_realloc(void* memory, size_t size);
void* __libc_memalign(size_t alignment, size_t size);

void* malloc(size_t size) noexcept { return Counted(__libc_malloc(size)); }
void* calloc(size_t count, size_t size) noexcept { return Counted(__libc_calloc(count, size)); }
void* realloc(void* memory, size_t size) noexcept { return Counted(__libc_realloc(memory, size)); }

void* aligned_alloc(size_t alignment, size_t size) noexcept {
  return Counted(__libc_memalign(alignment, size));
}

int posix_memalign(void** memory, size_t alignment, size_t size) noexcept {
  *memory = aligned_alloc(alignment, size);
  return *memory != nullptr ? 0 : ENOMEM;
}

#endif
}
// NOLINTEND(bugprone-reserved-identifier,misc-*,readability-*)
