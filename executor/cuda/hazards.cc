#include "executor/cuda/hazards.h"

#include <algorithm>
#include <set>

namespace sluice::cuda {

Hazards::Histories::iterator Hazards::SplitAt(uint64_t address) {
  const auto holder = std::prev(histories_.upper_bound(address));
  return histories_.try_emplace(address, holder->second).first;
}

const std::vector<size_t>& Hazards::Add(std::span<const Access> accesses) {
  const size_t task = awaited_.size();
  std::set<size_t> earlier;
  for (const auto& [start, end, writes] : accesses) {
    const auto last = SplitAt(end);
    for (auto piece = SplitAt(start); piece != last; ++piece) {
      auto& [writer, readers] = piece->second;
      earlier.insert(writer.begin(), writer.end());
      if (writes) {
        earlier.insert(readers.begin(), readers.end());
        piece->second = {.writer = {task}};
      } else {
        readers.push_back(task);
      }
    }
  }
  earlier.erase(task);
  for (const size_t other : std::vector(earlier.begin(), earlier.end())) {
    // By the shorter list, as either may have a task for each iteration of a loop.
    const std::vector<size_t>& implied = awaited_[other];
    if (implied.size() > earlier.size()) {
      std::erase_if(earlier, [&](size_t one) { return std::ranges::binary_search(implied, one); });
    } else {
      for (const size_t one : implied) earlier.erase(one);
    }
  }
  return awaited_.emplace_back(earlier.begin(), earlier.end());
}

std::vector<size_t> Hazards::Last() const {
  std::vector<bool> is_followed(awaited_.size());
  for (const std::vector<size_t>& earlier : awaited_) {
    for (const size_t task : earlier) is_followed[task] = true;
  }
  std::vector<size_t> last;
  for (size_t task = 0; task < awaited_.size(); ++task) {
    if (!is_followed[task]) last.push_back(task);
  }
  return last;
}

}  // namespace sluice::cuda
