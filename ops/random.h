// Random tensors, new each time that their node runs.
//
//   Value noise = RandomNormal(images);
//   Value codes = RandomUniform({graph, kF32, {64, 100}}, -1, 1);
//
// An element depends only on the seed, on how often the node has run in the session, and on its
// position: not on threads or on the device. Each node counts its runs in a variable of its own.

#pragma once

#include <optional>

#include "frontend/graph.h"

namespace sluice {

// The type and shape to draw: those of a value, whose elements are not used, or given ones.
class Like {
 public:
  Like(Value value) : value_(value) {}
  Like(Graph graph, DType dtype, const Dims& dims, Location location = Location::current());

  const Value& value() const { return value_; }

 private:
  Value value_;
};

struct RandomOptions {
  // Without one, the node's seed comes from the graph's and from how many random nodes precede it.
  std::optional<uint64_t> seed;
  // Whether the session's seed goes into it too, as for an imported op that has none of its own.
  // That is fresh in each session, unless `Graph::set_seed` is called after the node is added.
  bool per_session = false;
};

// In [low, high), though a float may round up to `high` unless they are 0 and 1. Integers too.
Value RandomUniform(const Like& like, double low = 0, double high = 1, RandomOptions options = {},
                    Location location = Location::current());
Value RandomNormal(const Like& like, double mean = 0, double deviation = 1,
                   RandomOptions options = {}, Location location = Location::current());
// A normal distribution, cut off at two deviations from the mean.
Value TruncatedNormal(const Like& like, double mean = 0, double deviation = 1,
                      RandomOptions options = {}, Location location = Location::current());

}  // namespace sluice
