// Sleeping on a word. Unlike a condition variable it keeps no record of its sleepers, so a forked
// child, which has none of them, can go on using it.

#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <optional>

namespace sluice {

using Deadline = std::optional<std::chrono::steady_clock::time_point>;

// Returns at once unless `word` is `expected`, and may return for no reason.
void SleepWhile(const std::atomic<uint32_t>& word, uint32_t expected, Deadline deadline = {});
void WakeAll(const std::atomic<uint32_t>& word);

}  // namespace sluice
