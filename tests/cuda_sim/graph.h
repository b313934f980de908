#pragma once

#include <cuda.h>

#include <functional>
#include <string>
#include <vector>

#include "tests/cuda_sim/memory.h"

namespace cuda_sim {

// Something that a stream or a graph does later.
struct Work {
  std::string name;
  std::function<void()> run;
};

struct Graph {
  struct Node {
    Work work;
    std::vector<size_t> dependencies;  // All are earlier.
  };
  std::vector<Node> nodes;
};

inline constexpr CUresult kGraphRace = CUDA_ERROR_ILLEGAL_STATE;

class GraphInstance {
 public:
  // Without one of its `edges`, if `dropped_edge` is not 0.
  GraphInstance(Graph graph, int64_t dropped_edge);

  // Those that no path stands in for.
  int64_t edges() const { return edges_; }

  // The first run fails if two nodes touch the same memory, one writes, and neither follows the
  // other.
  void Run(const Memory& memory, bool finds_races);

 private:
  // Drops the edges that order nothing.
  void Reduce();

  Graph graph_;
  std::vector<std::vector<bool>> follows_;  // Until it has been checked.
  std::vector<size_t> order_;
  int64_t edges_ = 0;
};

}  // namespace cuda_sim
