#include "core/interruption.h"

namespace sluice {
namespace {

thread_local Interruption* innermost = nullptr;

}  // namespace

Interruption::Interruption(const std::stop_token& token, Deadline deadline)
    : outer_(innermost), token_(token), deadline_(deadline) {
  if (token.stop_possible() || deadline) innermost = this;
}

Interruption::~Interruption() { innermost = outer_; }

void Interruption::Check() {
  const Interruption* current = innermost;
  if (current == nullptr) return;
  if (current->token_.stop_requested()) Fail("cancelled", "the run was cancelled");
  if (current->deadline_ && std::chrono::steady_clock::now() >= *current->deadline_)
    Fail("deadline-exceeded", "the run did not end by its deadline");
}

void Interruption::Wait(std::condition_variable_any& changed, std::unique_lock<std::mutex>& lock,
                        absl::FunctionRef<bool()> is_ready) {
  const Interruption* current = innermost;
  if (current == nullptr) return changed.wait(lock, is_ready);
  while (!(current->deadline_
               ? changed.wait_until(lock, current->token_, *current->deadline_, is_ready)
               : changed.wait(lock, current->token_, is_ready)))
    Check();
}

const uint8_t* Interruption::Flag() {
  Interruption* current = innermost;
  if (current == nullptr) return nullptr;
  const Raise raise = {&current->flag_};
  if (!current->on_stop_) current->on_stop_.emplace(current->token_, raise);
  if (current->deadline_ && !current->timer_.joinable()) {
    current->timer_ = std::jthread([raise, end = *current->deadline_](const std::stop_token& done) {
      std::mutex mutex;
      std::unique_lock lock(mutex);
      std::condition_variable_any().wait_until(lock, done, end, [] { return false; });
      raise();
    });
  }
  return reinterpret_cast<const uint8_t*>(&current->flag_);
}

bool Interruption::IsCauseOf(const Error& error) {
  const std::string& code = error.diagnostics().front().code;
  return code == "cancelled" || code == "deadline-exceeded";
}

}  // namespace sluice
