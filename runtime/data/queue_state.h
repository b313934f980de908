#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <thread>
#include <vector>

#include "core/error.h"
#include "frontend/node.h"
#include "ops/data/features.h"
#include "runtime/data/parts.h"

namespace sluice::data {

// A queue in one session.
class QueueState {
 public:
  explicit QueueState(const Node& node);

  // An enqueue from when it begins to wait until its last element is in. A queue that is closed
  // meanwhile still expects them.
  class Delivery {
   public:
    explicit Delivery(QueueState& queue);
    ~Delivery();
    Delivery(const Delivery&) = delete;
    Delivery& operator=(const Delivery&) = delete;

    // Waits for room for one element. Afterwards `Put` neither waits nor fails, though more
    // elements then take the queue over its capacity.
    void Reserve();
    void Put(Parts element);

   private:
    void AwaitRoom(std::unique_lock<std::mutex>& lock);

    QueueState& queue_;
    bool has_room_ = false;
    bool is_assured_ = false;
  };

  // Waits for `most` elements, or takes at least `least` from a queue that will get no more.
  std::vector<Parts> Take(int64_t least, int64_t most);

  // Who closed it: a node, or a line of the program.
  struct Closer {
    std::string name;
    DefinitionSite site;
  };
  void Close(Closer closer, bool cancel_deliveries, std::vector<Diagnostic> cause = {});

  // A run that was to enqueue has failed. That is remembered until its thread next succeeds.
  void NoteFailure(const Error& error);

  int64_t size() const;
  bool is_closed() const;
  const std::vector<FeatureType>& types() const { return types_; }

 private:
  // These need the lock.
  bool HasRoom() const;
  bool IsFinished() const { return closer_ && deliveries_ == 0; }
  Diagnostic About(const char* code, std::string message) const;
  std::vector<Diagnostic> Causes() const;

  const Node& node_;
  const std::vector<FeatureType> types_;
  const int64_t capacity_;
  const int64_t min_after_dequeue_;
  std::optional<uint64_t> seed_;  // If it shuffles.

  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<Parts> elements_;
  uint64_t draws_ = 0;
  int64_t deliveries_ = 0;
  int64_t reserved_ = 0;
  std::multiset<int64_t> awaited_sizes_;
  std::optional<Closer> closer_;
  bool is_cancelled_ = false;
  std::vector<Diagnostic> cause_;
  std::vector<std::pair<std::thread::id, std::vector<Diagnostic>>> failures_;  // Earliest first.
};

}  // namespace sluice::data
