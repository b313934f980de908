#pragma once

#include <cstdint>

namespace sluice {

// What a profile gathers for one launch of a program, which a loop may repeat and a branch skip.
struct LaunchTotal {
  void Add(double more_seconds) {
    seconds += more_seconds;
    ++count;
  }

  double seconds = 0;
  int64_t count = 0;
};

}  // namespace sluice
