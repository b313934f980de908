#include "runtime/train/signal_watch.h"

#include <array>
#include <atomic>
#include <csignal>
#include <cstdint>
#include <ctime>
#include <mutex>

namespace sluice::train {
namespace {

// Tools such as `timeout` send their signal twice in a row, which is no sign of impatience.
constexpr int64_t kRepeatNanoseconds = 1'000'000'000;

struct Caught {
  int signal;
  struct sigaction before = {};
};

std::mutex mutex;
int watchers = 0;
std::array<Caught, 2> caught = {{{SIGINT}, {SIGTERM}}};
std::atomic<int64_t> first_signal_time = 0;

void RestoreHandlers() {
  for (const auto& [signal, before] : caught) sigaction(signal, &before, nullptr);
}

void Note(int signal) {
  timespec now = {};
  clock_gettime(CLOCK_MONOTONIC, &now);
  const int64_t time = (now.tv_sec * 1'000'000'000) + now.tv_nsec;
  int64_t first = 0;
  if (first_signal_time.compare_exchange_strong(first, time) || time - first < kRepeatNanoseconds)
    return;
  RestoreHandlers();
  raise(signal);
}

}  // namespace

SignalWatch::SignalWatch() {
  const std::scoped_lock lock(mutex);
  if (watchers++ > 0) return;
  first_signal_time = 0;
  struct sigaction action = {};
  action.sa_handler = Note;
  action.sa_flags = SA_RESTART;
  for (auto& [signal, before] : caught) {
    sigaction(signal, nullptr, &before);
    if (before.sa_handler != SIG_IGN) sigaction(signal, &action, nullptr);
  }
}

SignalWatch::~SignalWatch() {
  const std::scoped_lock lock(mutex);
  if (--watchers > 0) return;
  RestoreHandlers();
  first_signal_time = 0;
}

bool SignalWatch::HasFired() { return first_signal_time != 0; }

}  // namespace sluice::train
