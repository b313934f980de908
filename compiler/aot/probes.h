// Expansions see concrete sizes, so nothing in one specialised graph says which of its numbers is
// the batch. Specialising for several sizes does: it is whatever moves with them.

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/specialize/specialization.h"

namespace sluice::aot {

// Throws the diagnostic that blames `node`'s origin. `reason` is like "reduces over the batch".
[[noreturn]] void RefuseBatch(const Node& node, const std::string& reason);

struct Probe {
  Probe(int64_t batch, Specialization graph)
      : batch(batch), graph(std::move(graph)), nodes(this->graph.store->nodes()) {}

  int64_t batch;
  Specialization graph;
  std::vector<const Node*> nodes;  // Dead ones too: they decided the shapes.
};

// Graphs that are the same node for node, except that in each tensor one size may be a multiple of
// the batch, and that constants may differ. Nodes and values are always those of the first.
class Probes {
 public:
  // Throws unless they are such. There are at least two, in order of size.
  explicit Probes(std::vector<Probe> probes);

  const std::vector<Probe>& all() const { return probes_; }
  const Probe& first() const { return probes_.front(); }

  // The axis whose size is a multiple of the batch.
  std::optional<int> BatchAxis(Value value) const;
  // What a value's sizes, and a constant's elements, are for any batch.
  Dims SizesAt(Value value, int64_t batch) const;
  Tensor ConstantAt(const Node& constant, int64_t batch) const;

 private:
  void Compare(const Node& node, const Probe& other) const;

  std::vector<Probe> probes_;
};

}  // namespace sluice::aot
