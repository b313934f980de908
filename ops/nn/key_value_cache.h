// What attention remembers from one run to the next, so that decoding computes only the new steps.
//
//   KeyValueCache cache(graph, /*batch=*/1, /*capacity=*/1024);
//   Value positions = cache.Advance(ids);
//   ... MultiHeadAttention(h, h, heads, size, {.causal = true, .cache = &cache}) ...
//   Effect reset = cache.Reset();
//
// It is in the session's variables, which checkpoints leave out, so a session decodes one batch at
// a time. A step's attention costs as much as over the whole capacity.

#pragma once

#include <string_view>
#include <vector>

#include "frontend/graph.h"

namespace sluice {

class KeyValueCache {
 public:
  KeyValueCache(Graph graph, int64_t batch, int64_t capacity,
                Location location = Location::current());

  // Takes room for the steps of `x`[batch, time, ...], and gives their i64 positions. Attention
  // that is added afterwards keeps its keys and values there. A run that finds no room fails.
  Value Advance(Value x, Location location = Location::current());

  // Empties it for another sequence. Make it after the last layer that uses the cache.
  Effect Reset(Location location = Location::current()) const;

  // What attention layers use. These throw unless the cache has been advanced.
  Value positions() const;
  // Adds `steps`[batch, ..., time, depth] to a variable of that name, and gives all that it holds.
  Value Append(std::string_view name, Value steps, Location location);
  // [time, capacity]: what each new step may see.
  Value Mask(bool is_causal, Location location) const;

 private:
  Variable AddState(std::string_view name, const TensorType& type, Location location);

  Graph graph_;
  int64_t batch_;
  int64_t capacity_;
  std::vector<Variable> variables_;  // The length first.
  Value positions_;
  Value end_;
};

}  // namespace sluice
