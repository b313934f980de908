#include "python/native/interrupts.h"

#include <nanobind/nanobind.h>
#include <pthread.h>
#include <semaphore.h>

#include <cerrno>
#include <csignal>
#include <mutex>
#include <thread>

namespace sluice::python {
namespace {

namespace nb = nanobind;

// A signal's handler may not take the locks that stopping a token does, so it wakes this thread.
class Relay {
 public:
  Relay() {
    sem_init(&signalled_, /*pshared=*/0, 0);
    std::thread([this] {
      while (true) {
        if (sem_wait(&signalled_) != 0) continue;
        const std::scoped_lock lock(mutex_);
        std::exchange(source_, {}).request_stop();
      }
    }).detach();
  }

  void Wake() { sem_post(&signalled_); }

  std::stop_token token() {
    const std::scoped_lock lock(mutex_);
    return source_.get_token();
  }

 private:
  sem_t signalled_;
  std::mutex mutex_;
  std::stop_source source_;
};

// Only the main thread writes these.
Relay* relay = nullptr;
pthread_t main_thread;
bool is_watching = false;
struct sigaction displaced;

void OnInterrupt(int number, siginfo_t* info, void* context) {
  if (displaced.sa_handler == SIG_IGN) return;
  const int saved_errno = errno;
  if (displaced.sa_handler == SIG_DFL) {
    sigaction(number, &displaced, nullptr);
    std::ignore = raise(number);
  } else if ((displaced.sa_flags & SA_SIGINFO) != 0) {
    displaced.sa_sigaction(number, info, context);
  } else {
    displaced.sa_handler(number);
  }
  relay->Wake();
  errno = saved_errno;
}

void ForgetParent() {
  relay = nullptr;  // Its thread is not in the child.
  main_thread = pthread_self();
  if (std::exchange(is_watching, false)) sigaction(SIGINT, &displaced, nullptr);
}

bool IsMainThread() {
  static bool is_known = false;
  if (!is_known) {
    const nb::object thread = nb::module_::import_("threading").attr("main_thread")();
    main_thread = nb::cast<pthread_t>(thread.attr("ident"));
    pthread_atfork(nullptr, nullptr, ForgetParent);
    is_known = true;
  }
  return pthread_equal(pthread_self(), main_thread) != 0;
}

}  // namespace

InterruptWatch::InterruptWatch() {
  if (!IsMainThread()) return;
  if (relay == nullptr) {
    relay = new Relay;
    // A signal may arrive before the call below has written this.
    if (!is_watching) sigaction(SIGINT, nullptr, &displaced);
  }
  token_ = relay->token();
  has_handler_ = !std::exchange(is_watching, true);
  if (!has_handler_) return;
  struct sigaction action = {};
  action.sa_sigaction = OnInterrupt;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  sigaction(SIGINT, &action, &displaced);
}

InterruptWatch::~InterruptWatch() {
  if (has_handler_ && std::exchange(is_watching, false)) sigaction(SIGINT, &displaced, nullptr);
}

}  // namespace sluice::python
