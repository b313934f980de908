#pragma once

#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "runtime/warnings/warnings.h"

namespace sluice {

// Applies a session's `WarningOptions`. Safe to call from several threads.
class WarningLog {
 public:
  explicit WarningLog(WarningOptions options);

  // Reports those that are new, and throws with those that are denied, or if the options name a
  // warning that does not exist.
  void Raise(std::vector<Diagnostic> warnings);

 private:
  WarningOptions options_;
  std::mutex mutex_;
  std::set<std::string> reported_;
};

}  // namespace sluice
