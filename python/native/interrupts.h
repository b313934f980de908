#pragma once

#include <stop_token>

namespace sluice::python {

// Python only notes a signal, and acts on it when its main thread next runs Python's code, which
// it does not during a run. While this lives on that thread, SIGINT also stops `token`. It needs
// the GIL to start and to end.
class InterruptWatch {
 public:
  InterruptWatch();
  ~InterruptWatch();
  InterruptWatch(const InterruptWatch&) = delete;
  InterruptWatch& operator=(const InterruptWatch&) = delete;

  // It may also stop for a signal that came just before, and has been dealt with.
  const std::stop_token& token() const { return token_; }

 private:
  std::stop_token token_;
  bool has_handler_ = false;
};

}  // namespace sluice::python
