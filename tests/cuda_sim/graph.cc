#include "tests/cuda_sim/graph.h"

#include <algorithm>
#include <queue>
#include <unordered_map>
#include <utility>

#include "tests/cuda_sim/fault.h"

namespace cuda_sim {
namespace {

// The check needs a bit for each pair.
constexpr size_t kMaxCheckedNodes = 10'000;

// Of the nodes that are ready, always the one that was captured last, so that each runs before
// every earlier node that it can.
std::vector<size_t> LeastExpectedOrder(const Graph& graph) {
  std::vector<size_t> missing;
  std::vector<std::vector<size_t>> dependents(graph.nodes.size());
  std::priority_queue<size_t> ready;
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    missing.push_back(graph.nodes[i].dependencies.size());
    for (size_t before : graph.nodes[i].dependencies) dependents[before].push_back(i);
    if (missing[i] == 0) ready.push(i);
  }
  std::vector<size_t> order;
  while (!ready.empty()) {
    size_t next = ready.top();
    ready.pop();
    order.push_back(next);
    for (size_t after : dependents[next]) {
      if (--missing[after] == 0) ready.push(after);
    }
  }
  return order;
}

}  // namespace

GraphInstance::GraphInstance(Graph graph, int64_t dropped_edge) : graph_(std::move(graph)) {
  if (graph_.nodes.size() <= kMaxCheckedNodes) Reduce();
  for (Graph::Node& node : graph_.nodes) {
    std::erase_if(node.dependencies, [&](size_t) { return ++edges_ == dropped_edge; });
  }
  if (dropped_edge != 0) Reduce();
  order_ = LeastExpectedOrder(graph_);
}

void GraphInstance::Reduce() {
  follows_.clear();
  for (Graph::Node& node : graph_.nodes) {
    std::vector<bool> earlier(follows_.size());
    std::ranges::sort(node.dependencies, std::greater());
    std::erase_if(node.dependencies, [&](size_t before) {
      if (earlier[before]) return true;
      earlier[before] = true;
      for (size_t i = 0; i < before; ++i) earlier[i] = earlier[i] || follows_[before][i];
      return false;
    });
    follows_.push_back(std::move(earlier));
  }
}

void GraphInstance::Run(const Memory& memory, bool finds_races) {
  const std::vector<std::vector<bool>> follows = std::exchange(follows_, {});
  struct History {
    std::vector<size_t> writer;
    std::vector<size_t> readers;
  };
  std::unordered_map<uint64_t, History> histories;
  for (const size_t node : order_) {
    const Work& work = graph_.nodes[node].work;
    Footprint footprint;
    memory.footprint = finds_races && !follows.empty() ? &footprint : nullptr;
    try {
      work.run();
    } catch (const Fault& fault) {
      memory.footprint = nullptr;
      Fail(fault.code, work.name, ": ", fault.what());
    }
    memory.footprint = nullptr;
    const auto require_after = [&](const std::vector<size_t>& others) {
      for (const size_t other : others) {
        if (other == node || (other < node && follows[node][other])) continue;
        Fail(kGraphRace, "a race: node ", node, ", ", work.name, ", and node ", other,
             " touch the same memory, and neither follows the other");
      }
    };
    for (const auto [block, writes] : footprint.touches) {
      auto& [writer, readers] = histories[block];
      require_after(writer);
      if (writes) {
        require_after(std::exchange(readers, {}));
        writer = {node};
      } else if (readers.empty() || readers.back() != node) {
        readers.push_back(node);
      }
    }
  }
}

}  // namespace cuda_sim
