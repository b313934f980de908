#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <thread>
#include <vector>

#include "core/concurrency/condition.h"
#include "core/diagnostics/error.h"
#include "frontend/node.h"
#include "ops/data/features.h"
#include "runtime/data/parts.h"
#include "runtime/data/saved_state.h"
#include "runtime/data/transaction.h"
#include "runtime/warnings/warning_log.h"

namespace sluice::data {

// A queue in one session.
class QueueState final : public Lender {
 public:
  QueueState(const Node& node, WarningLog& warnings);

  // An enqueue from when it begins to wait until its last element is in. A queue that is closed
  // meanwhile still expects them.
  class Delivery {
   public:
    explicit Delivery(QueueState& queue);
    ~Delivery();
    Delivery(const Delivery&) = delete;
    Delivery& operator=(const Delivery&) = delete;

    // Waits for room for one element, or until `hurry` is above zero.
    void Reserve(const std::atomic<int>* hurry = nullptr);
    // Neither waits nor fails. With no room reserved, it may take the queue over its capacity.
    void Put(Parts element);

   private:
    QueueState& queue_;
    bool has_room_ = false;
  };

  // Waits for `most` elements, or takes at least `least` from a queue that will get no more.
  std::vector<Parts> Take(int64_t least, int64_t most, Transaction& borrower);

  // Who closed it: a node, or a line of the program.
  struct Closer {
    std::string name;
    DefinitionSite site;
  };
  void Close(Closer closer, bool cancel_deliveries, std::vector<Diagnostic> cause = {});

  // Its producers are being stopped with data to spare, so a snapshot is to have it open.
  void NoteCutShort();
  // For a new producer: opens the queue if it is closed only because it was restored so.
  void ReopenIfRestored();

  // A run that was to enqueue has failed. That is remembered until its thread next succeeds.
  void NoteFailure(const Error& error);

  SavedQueue Save() const;
  // The elements must fit `types`.
  void Restore(const SavedQueue& saved);
  // Has the waiting deliveries look at their `hurry` again.
  void Wake();
  // In a forked child.
  void ForgetOtherThreads();

  void EndLoan(int64_t loan, bool is_used) override;

  int64_t size() const;
  bool is_closed() const;
  const std::vector<FeatureType>& types() const { return types_; }

 private:
  // These need the lock.
  bool HasRoom() const;
  bool IsFinished() const { return closer_ && deliveries_ == 0; }
  Diagnostic About(const char* code, std::string message) const;
  std::vector<Diagnostic> Causes() const;
  Diagnostic NeverFilled() const;

  const Node& node_;
  WarningLog& warnings_;
  const std::vector<FeatureType> types_;
  const int64_t capacity_;
  const int64_t min_after_dequeue_;
  std::optional<uint64_t> seed_;  // If it shuffles.

  mutable std::mutex mutex_;
  Condition changed_;
  std::deque<Parts> elements_;
  std::map<int64_t, std::vector<Parts>> lent_;  // By loan.
  uint64_t draws_ = 0;
  int64_t deliveries_ = 0;
  int64_t reserved_ = 0;
  std::multiset<int64_t> awaited_sizes_;
  std::optional<Closer> closer_;
  bool has_had_producer_ = false;
  bool is_cancelled_ = false;
  bool is_cut_short_ = false;
  bool is_closed_by_restore_ = false;
  std::vector<Diagnostic> cause_;
  std::vector<std::pair<std::thread::id, std::vector<Diagnostic>>> failures_;  // Earliest first.
};

}  // namespace sluice::data
