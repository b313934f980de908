#pragma once

namespace sluice::train {

// While one of these lives, SIGINT and SIGTERM are noted, and do not end the process. A signal that
// is ignored stays so, and one that comes a second or more after the first has its usual effect.
class SignalWatch {
 public:
  SignalWatch();
  ~SignalWatch();
  SignalWatch(const SignalWatch&) = delete;
  SignalWatch& operator=(const SignalWatch&) = delete;

  static bool HasFired();
};

}  // namespace sluice::train
