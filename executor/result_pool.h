#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "executor/program.h"

namespace sluice {

// Memory for runs' results. A large one that its user has dropped serves a later run, which is then
// spared the page faults. It never holds more than the results did at their most.
class ResultPool {
 public:
  Tensor NewTensor(const BufferType& type);
  // Frees what has not been used since the last call.
  void Trim();

 private:
  struct Block {
    std::unique_ptr<std::byte, void (*)(void*)> memory;
    int64_t bytes;
    bool is_recent = true;
  };
  // Results may outlive the pool. Nothing waits for the mutex, which a forked child may find
  // locked.
  struct Shelf {
    std::mutex mutex;
    std::vector<Block> blocks;  // The oldest first.
  };

  Block Take(int64_t bytes);

  std::shared_ptr<Shelf> shelf_ = std::make_shared<Shelf>();
};

}  // namespace sluice
