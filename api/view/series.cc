// Folds siblings that would stand side by side and differ only in their numbers, such as one
// assignment for each variable. A long row of them would make the whole picture too wide to read.

#include <map>

#include "absl/strings/ascii.h"
#include "api/view/tree.h"

namespace sluice::view {
namespace {

constexpr size_t kMinSeriesLength = 6;

std::string Stem(std::string label) {
  std::erase_if(label, [](char letter) { return absl::ascii_isdigit(letter) || letter == '_'; });
  return label;
}

}  // namespace

void FoldSeries(Outline& outline) {
  Tree tree(outline);
  std::vector<int> depth(tree.items.size());
  for (int group = 0; group < tree.groups; ++group) {
    const size_t children = tree.items[group].children.size();
    if (children <= kMinSeriesLength) continue;
    std::map<std::pair<int, std::string>, std::vector<int>> series;
    for (const int child : tree.InOrderOfFlow(group)) {
      for (const int user : tree.items[child].users)
        depth[user] = std::max(depth[user], depth[child] + 1);
      const Entry* entry = child >= tree.groups ? &outline.entries[child - tree.groups] : nullptr;
      if (entry == nullptr || !(entry->is_on_path || entry->is_wanted))
        series[{depth[child], Stem(tree.LabelOf(child))}].push_back(child);
    }
    for (const auto& [key, members] : series) {
      if (members.size() < kMinSeriesLength || members.size() == children) continue;
      const int section = tree.AddSection(members.front(), members.back(), group);
      for (const int member : members) tree.Move(member, section);
    }
  }
}

}  // namespace sluice::view
