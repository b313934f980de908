// Notices a program that keeps its session from settling. Both classes are safe to call from
// several threads, and keep a bounded history.

#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include <string>
#include "compiler/check/request.h"
#include "frontend/node_store.h"

namespace sluice {

class GrowthWatch {
 public:
  // Call it for each run. It speaks if the graph has grown, on a line that has often done so.
  std::optional<Diagnostic> Observe(const NodeStore& store);

 private:
  struct Growth {
    const Node* last;
    int64_t count;
  };

  std::atomic<int64_t> size_ = 0;
  std::mutex mutex_;
  std::deque<Growth> recent_;
  std::vector<std::pair<const Node*, Diagnostic>> culprits_;
};

class RecompilationWatch {
 public:
  // Call it for each new plan, with the feeds, by position, whose values it is made for, and the
  // node that pinned a size, if one did.
  std::optional<Diagnostic> Observe(const Request& request, const std::map<size_t, Tensor>& assumed,
                                    const Node* pinned_by);

 private:
  using Endpoints = std::vector<ValueKey>;
  using Feeds = std::vector<std::string>;  // Their types, or their values.

  std::mutex mutex_;
  std::map<Endpoints, std::deque<Feeds>> plans_;
};

}  // namespace sluice
