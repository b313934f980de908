#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

namespace sluice::cuda {

// Works out what each of a sequence of tasks has to wait for, from the memory that they touch.
class Hazards {
 public:
  struct Access {
    uint64_t start;
    uint64_t end;
    bool writes;
  };

  // Adds the next task. Gives the numbers of the earlier ones that it must follow, in order, less
  // those that another of them follows directly.
  const std::vector<size_t>& Add(std::span<const Access> accesses);

  // The tasks that no other follows.
  std::vector<size_t> Last() const;

 private:
  // What has happened to the bytes from its key up to the next.
  struct History {
    std::vector<size_t> writer;   // The last, if there was one.
    std::vector<size_t> readers;  // Since then.
  };
  using Histories = std::map<uint64_t, History>;

  Histories::iterator SplitAt(uint64_t address);

  Histories histories_ = {{0, {}}};
  std::vector<std::vector<size_t>> awaited_;
};

}  // namespace sluice::cuda
