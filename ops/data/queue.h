#pragma once

#include <optional>
#include <string>
#include <vector>

#include "frontend/graph.h"
#include "ops/data/features.h"

namespace sluice {

struct ShufflingQueueOptions {
  // Until the queue is closed, an element is taken only if this many stay behind.
  int64_t min_after_dequeue = 0;
  // Without one, the seed comes from the graph's and from how many random nodes precede this one.
  std::optional<uint64_t> seed;
};

struct CloseOptions {
  bool cancel_waiting_enqueues = false;  // Otherwise they go on, as room is made.
};

// A bounded buffer of elements between runs of one session, usually on different threads.
//
//   Queue queue = Queue::Fifo(graph, 100, {{"image", kF32, {28, 28}}, {"label", kI32, {}}});
//   Effect put = queue.Enqueue({image, label});
//   Features batch = queue.DequeueMany(32);
//
// A run waits while the queue is too full or too empty for it. Closing a queue discards nothing.
class Queue {
 public:
  Queue() = default;

  static Queue Fifo(const Graph& graph, int64_t capacity, const std::vector<FeatureType>& types,
                    Location location = Location::current());
  // Its elements come out in random order.
  static Queue Shuffling(const Graph& graph, int64_t capacity,
                         const std::vector<FeatureType>& types, ShufflingQueueOptions options = {},
                         Location location = Location::current());
  // Every queue of a graph, built or loaded, in order of definition.
  static std::vector<Queue> AllIn(const Graph& graph);

  // The parts go by their names, or if they have none, by position.
  Effect Enqueue(const std::vector<Feature>& features,
                 Location location = Location::current()) const;
  // One element for each of their rows.
  Effect EnqueueMany(const std::vector<Feature>& features,
                     Location location = Location::current()) const;

  // If the queue is closed and has too few, these take none, and the run meets the end of the data.
  Features Dequeue(Location location = Location::current()) const;
  Features DequeueMany(const Operand& count, Location location = Location::current()) const;
  // The same, but it takes what is left of a closed queue, if that is at least one.
  Features DequeueUpTo(const Operand& count, Location location = Location::current()) const;

  Effect Close(CloseOptions options = {}, Location location = Location::current()) const;
  // Scalars: an i32 and a bool.
  Value Size(Location location = Location::current()) const;
  Value IsClosed(Location location = Location::current()) const;

  std::string name() const { return handle_.name(); }
  // The queue's node.
  const Value& handle() const { return handle_; }

 private:
  explicit Queue(Value handle) : handle_(handle) {}

  Value handle_;
};

}  // namespace sluice
