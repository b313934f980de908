#include "core/concurrency/futex.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace sluice {

void SleepWhile(const std::atomic<uint32_t>& word, uint32_t expected, Deadline deadline) {
  timespec end = {};
  if (deadline) {
    const std::chrono::nanoseconds time = deadline->time_since_epoch();
    end = {.tv_sec = time / std::chrono::seconds(1),
           .tv_nsec = (time % std::chrono::seconds(1)).count()};
  }
  syscall(SYS_futex, &word, FUTEX_WAIT_BITSET_PRIVATE, expected, deadline ? &end : nullptr, nullptr,
          FUTEX_BITSET_MATCH_ANY);
}

void WakeAll(const std::atomic<uint32_t>& word) {
  syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, INT32_MAX, nullptr, nullptr, 0);
}

}  // namespace sluice
