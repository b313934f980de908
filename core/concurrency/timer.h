#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <map>

namespace sluice {

// While it lives, sets a flag once a time has come. One thread serves all of a process's alarms.
class Alarm {
 public:
  using Time = std::chrono::steady_clock::time_point;
  using Schedule = std::multimap<Time, std::atomic<uint8_t>*>;

  // Throws if that thread cannot be started.
  Alarm(Time time, std::atomic<uint8_t>& flag);
  ~Alarm();
  Alarm(const Alarm&) = delete;
  Alarm& operator=(const Alarm&) = delete;

 private:
  Schedule::iterator entry_;
};

}  // namespace sluice
