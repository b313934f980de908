#pragma once

#include <cxxabi.h>
#include <unistd.h>

#include "python/native/errors.h"

namespace sluice::python {

// Once Python is exiting, it unwinds a daemon thread that asks for the GIL. That would abort the
// process on its way through C++, so if it happens in `body` the thread waits there for the end.
template <typename Body>
auto HaltingAtExit(const Body& body) {
  try {
    return body();
  } catch (const abi::__forced_unwind&) {
    while (true) pause();
  }
}

// For a callable that may let go of the GIL, as any that is written in Python does.
template <typename... Arguments>
nb::object CallPython(nb::handle callable, const Arguments&... arguments) {
  return HaltingAtExit([&] { return callable(arguments...); });
}

// While it lives, other Python threads may run.
class GilRelease {
 public:
  GilRelease() = default;
  GilRelease(const GilRelease&) = delete;
  GilRelease& operator=(const GilRelease&) = delete;

  ~GilRelease() {
    HaltingAtExit([&] { PyEval_RestoreThread(state_); });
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
