#include "runtime/data/transaction.h"

#include <algorithm>
#include <ranges>

#include "absl/cleanup/cleanup.h"
#include "core/diagnostics/error.h"

namespace sluice::data {
namespace {

thread_local Transaction* current = nullptr;

}  // namespace

int64_t Lender::LendTo(Transaction& borrower) {
  borrower.AddLoan(*this, next_loan_);
  return next_loan_++;
}

Transaction::Transaction(StepGate& gate)
    : gate_(gate), inside_(gate), outer_(std::exchange(current, this)) {}

Transaction::~Transaction() {
  EndLoans(/*are_used=*/true);
  current = outer_;
}

Transaction* Transaction::Current() { return current; }

void Transaction::Wait(absl::FunctionRef<void()> body) {
  if (has_enqueued()) EndLoans(/*are_used=*/true);
  {
    // A generator or an initialiser may make runs of its own on this thread.
    current = nullptr;
    inside_ = {};
    const absl::Cleanup come_back = [&] { current = this; };
    body();
  }
  inside_ = std::shared_lock(gate_);
  is_outdated_ = std::ranges::any_of(
      loans_, [](const Loan& loan) { return loan.lender->WasRestoredSince(loan.number); });
  if (is_outdated_) Fail("cancelled", "a checkpoint was restored while the run waited for data");
}

void Transaction::BeginEnqueue(const Node& enqueue) {
  if (!has_loans() && std::ranges::count(enqueues_, &enqueue) > 0) enqueues_.clear();
}

void Transaction::NoteEnqueued(const Node& enqueue) {
  if (std::ranges::count(enqueues_, &enqueue) == 0) enqueues_.push_back(&enqueue);
}

void Transaction::RollBack() { EndLoans(/*are_used=*/has_enqueued()); }

// From the last, as each that is put back goes to the front.
void Transaction::EndLoans(bool are_used) {
  for (const auto& [lender, number] : std::views::reverse(loans_))
    lender->EndLoan(number, are_used);
  loans_.clear();
  enqueues_.clear();
}

}  // namespace sluice::data
