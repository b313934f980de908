#include "core/concurrency/interruption.h"

namespace sluice {
namespace {

thread_local Interruption* innermost = nullptr;

}  // namespace

Interruption::Interruption(const std::stop_token& token, Deadline deadline)
    : outer_(innermost), token_(token), deadline_(deadline) {
  if (token.stop_possible() || deadline) innermost = this;
}

Interruption::Interruption() : outer_(std::exchange(innermost, nullptr)) {}

Interruption::~Interruption() { innermost = outer_; }

void Interruption::Check() {
  const Interruption* current = innermost;
  if (current == nullptr) return;
  if (current->token_.stop_requested()) Fail("cancelled", "the run was cancelled");
  if (current->deadline_ && std::chrono::steady_clock::now() >= *current->deadline_)
    Fail("deadline-exceeded", "the run did not end by its deadline");
}

bool Interruption::IsPossible() { return innermost != nullptr; }

std::stop_token Interruption::token() {
  return IsPossible() ? innermost->token_ : std::stop_token();
}

Deadline Interruption::deadline() { return IsPossible() ? innermost->deadline_ : Deadline(); }

const uint8_t* Interruption::Flag() {
  Interruption* current = innermost;
  if (current == nullptr) return nullptr;
  if (!current->on_stop_) current->on_stop_.emplace(current->token_, Raise{&current->flag_});
  if (current->deadline_ && !current->alarm_)
    current->alarm_.emplace(*current->deadline_, current->flag_);
  return reinterpret_cast<const uint8_t*>(&current->flag_);
}

bool Interruption::IsCauseOf(const Error& error) {
  const std::string& code = error.diagnostics().front().code;
  return code == "cancelled" || code == "deadline-exceeded";
}

}  // namespace sluice
