#pragma once

namespace sluice {

// `exit` destroys LLVM's and MLIR's static objects under any thread that is compiling. So it first
// stops the work that one of these covers, and waits for that.
class ExitGuard {
 public:
  // Throws as `Check` does.
  ExitGuard();
  ~ExitGuard();
  ExitGuard(const ExitGuard&) = delete;
  ExitGuard& operator=(const ExitGuard&) = delete;

  // Throws `cancelled` if another thread is in `exit`.
  static void Check();
};

}  // namespace sluice
