// A forked child has only the thread that forked, so a lock that another held stays locked. `fork`
// therefore waits until no thread is `Busy`, and then the child drops what belonged to the others.

#pragma once

#include <cstdint>
#include <functional>
#include <list>

namespace sluice {

// While it lives, this thread may hold Sluice's locks. They nest.
class Busy {
 public:
  enum Kind : uint8_t {
    // Waits for a fork that is waiting. Throws in a child whose parent could not wait.
    kNewCall,
    // Work that a busy thread may be waiting for, and which therefore goes first.
    kHelper,
  };

  explicit Busy(Kind kind = kNewCall);
  ~Busy();
  Busy(const Busy&) = delete;
  Busy& operator=(const Busy&) = delete;
};

// While it lives, this thread does not count as busy: for a wait that may never end.
class Idle {
 public:
  Idle();
  ~Idle();
  Idle(const Idle&) = delete;
  Idle& operator=(const Idle&) = delete;

 private:
  int depth_;
};

// While it lives, `repair` is called in each child, before `fork` returns there.
class ForkHandler {
 public:
  explicit ForkHandler(std::function<void()> repair);
  ~ForkHandler();
  ForkHandler(const ForkHandler&) = delete;
  ForkHandler& operator=(const ForkHandler&) = delete;

 private:
  std::list<std::function<void()>>::iterator entry_;
};

}  // namespace sluice
