#include <deque>
#include <exception>
#include <system_error>
#include <thread>

#include "core/concurrency/condition.h"
#include "core/concurrency/forking.h"
#include "core/concurrency/interruption.h"
#include "runtime/data/stages.h"

namespace sluice::data {
namespace {

class PrefetchCursor : public Cursor {
 public:
  PrefetchCursor(std::unique_ptr<Cursor> input, int64_t count)
      : input_(std::move(input)), count_(count) {}

 protected:
  bool Produce(Parts& element) override {
    if (!worker_.joinable() && !StartWorker()) return input_->Next(element);
    std::unique_lock lock(mutex_);
    changed_.WaitIdly(lock, [&] { return !ready_.empty() || is_done_; });
    if (ready_.empty()) {
      if (failure_) std::rethrow_exception(failure_);
      return false;
    }
    element = std::move(ready_.front());
    ready_.pop_front();
    lock.unlock();
    changed_.NotifyAll();
    return true;
  }

  void Advance(int64_t target) override {
    worker_.joinable() ? Cursor::Advance(target) : set_position(input_->SkipTo(target));
  }

 private:
  // False if the process may start no more threads.
  bool StartWorker() try {
    worker_ = std::jthread([this](const std::stop_token& stop) { Work(stop); });
    return true;
  } catch (const std::system_error&) {
    return false;
  }

  // A failure waits its turn behind the elements before it.
  void Work(const std::stop_token& stop) {
    const Busy busy(Busy::kHelper);
    const Interruption interruption(stop, std::nullopt);
    std::exception_ptr failure;
    try {
      for (Parts element; input_->Next(element);) {
        std::unique_lock lock(mutex_);
        ready_.push_back(std::exchange(element, {}));
        changed_.NotifyAll();
        changed_.WaitIdly(lock, [&] { return std::ssize(ready_) < count_; });
      }
    } catch (...) {
      failure = std::current_exception();
    }
    const std::scoped_lock lock(mutex_);
    failure_ = failure;
    is_done_ = true;
    changed_.NotifyAll();
  }

  std::unique_ptr<Cursor> input_;  // The worker's, once that has started.
  int64_t count_;
  std::mutex mutex_;
  Condition changed_;
  std::deque<Parts> ready_;
  bool is_done_ = false;
  std::exception_ptr failure_;
  std::jthread worker_;  // Last, so that it stops first.
};

}  // namespace

Stage Prefetched(Stage input, int64_t count) {
  if (count == 0) return input;
  const std::optional<int64_t> length = input.length;
  return {[=, input = std::move(input)](uint64_t pass) {
            return std::make_unique<PrefetchCursor>(input.Open(pass), count);
          },
          length};
}

}  // namespace sluice::data
