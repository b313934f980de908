#pragma once

#include <unistd.h>

#include "python/native/errors.h"

namespace sluice::python {

// While it lives, other Python threads may run.
class GilRelease {
 public:
  GilRelease() = default;
  GilRelease(const GilRelease&) = delete;
  GilRelease& operator=(const GilRelease&) = delete;

  // Once Python is exiting, it unwinds a daemon thread that asks for the GIL. That would abort the
  // process from a destructor, so the thread waits for the end here.
  ~GilRelease() {
    try {
      PyEval_RestoreThread(state_);
    } catch (...) {
      while (true) pause();
    }
  }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

// Calls `body` without the GIL, and then issues the warnings that it gave.
template <typename Body>
auto WithoutGil(const Body& body) {
  auto result = [&] {
    const GilRelease released;
    return body();
  }();
  IssueWarnings();
  return result;
}

}  // namespace sluice::python
