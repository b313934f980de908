// A run takes elements first, and writes variables or enqueues later, perhaps after a long wait.
// So that no element is lost in between, iterators and queues only lend them until the run ends.
// A snapshot counts an element on loan as not taken yet, and an interrupted run puts it back.

#pragma once

#include <atomic>
#include <shared_mutex>
#include <vector>

#include "absl/functional/function_ref.h"
#include "frontend/node.h"
#include "runtime/data/step_gate.h"

namespace sluice::data {

class Transaction;

// An iterator or a queue. It numbers its loans in rising order.
class Lender {
 public:
  Lender() = default;
  virtual ~Lender() = default;
  Lender(const Lender&) = delete;
  Lender& operator=(const Lender&) = delete;

  // The elements are used up, or else are the next to be taken.
  virtual void EndLoan(int64_t loan, bool is_used) = 0;
  bool WasRestoredSince(int64_t loan) const { return loan < first_loan_since_restore_; }

 protected:
  // These need the lender's lock. `LendTo` gives the number of the new loan.
  int64_t LendTo(Transaction& borrower);
  void NoteRestore() { first_loan_since_restore_ = next_loan_; }

 private:
  int64_t next_loan_ = 0;
  std::atomic<int64_t> first_loan_since_restore_ = 0;
};

// One run's use of iterators and queues. The run is inside the session's `StepGate`, and so keeps
// snapshots out, except during `Wait`.
class Transaction {
 public:
  explicit Transaction(StepGate& gate);
  // Commits.
  ~Transaction();
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;

  // That of this thread's run, or null.
  static Transaction* Current();

  // Commits what the run has enqueued, and does `body` outside the gate. Throws if a restore has
  // meanwhile made the run's elements outdated.
  void Wait(absl::FunctionRef<void()> body);

  void AddLoan(Lender& lender, int64_t loan) { loans_.push_back({&lender, loan}); }
  // Commits if a loop comes back to `enqueue` with nothing on loan, so that an endless producer
  // lets snapshots in.
  void BeginEnqueue(const Node& enqueue);
  // An element has gone into a queue, which cannot be undone.
  void NoteEnqueued(const Node& enqueue);

  // Puts the elements back, unless something has been enqueued since they were taken.
  void RollBack();

  bool has_loans() const { return !loans_.empty(); }
  bool has_enqueued() const { return !enqueues_.empty(); }
  // If so, the run has changed nothing since the restore, and should start again.
  bool is_outdated() const { return is_outdated_; }

 private:
  struct Loan {
    Lender* lender;
    int64_t number;
  };

  void EndLoans(bool are_used);

  StepGate& gate_;
  std::shared_lock<StepGate> inside_;
  Transaction* outer_;
  std::vector<Loan> loans_;
  std::vector<const Node*> enqueues_;  // Since the last commit.
  bool is_outdated_ = false;
};

}  // namespace sluice::data
