// For a longer run, or to repeat a failure:
//
//   ./dev test //tests/compiler/random:all --test_env=FIRST_SEED=5000 --test_env=GRAPHS=1

#pragma once

#include <cstdint>
#include <cstdlib>
#include <numeric>
#include <string>
#include <vector>

namespace sluice::testing {

inline constexpr uint64_t kGraphsInATest = 600;
inline constexpr uint64_t kProgramsInATest = 120;

inline std::vector<uint64_t> Seeds(uint64_t first, uint64_t count) {
  const auto setting = [](const char* name, uint64_t fallback) {
    const char* text = std::getenv(name);
    return text != nullptr ? std::stoull(text) : fallback;
  };
  std::vector<uint64_t> seeds(setting("GRAPHS", count));
  std::iota(seeds.begin(), seeds.end(), setting("FIRST_SEED", first));
  return seeds;
}

}  // namespace sluice::testing
