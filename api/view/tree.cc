#include "api/view/tree.h"

#include <algorithm>
#include <set>
#include <unordered_map>

namespace sluice::view {

Tree::Tree(Outline& outline)
    : groups(static_cast<int>(outline.groups.size())),
      items(groups + outline.entries.size()),
      outline_(outline) {
  for (int i = 1; i < groups; ++i) items[i].parent = outline.groups[i].parent;
  for (int id = 0; id < std::ssize(outline.entries); ++id) {
    items[groups + id].parent = outline.entries[id].group;
    for (int item = groups + id; items[item].parent != kNone; item = items[item].parent) {
      if (++items[item].nodes == 1) items[items[item].parent].children.push_back(item);
      items[item].position += (id - items[item].position) / items[item].nodes;
    }
  }
  for (const Edge& edge : outline.edges) Link(edge);
  for (Item& item : items) {
    std::ranges::sort(item.users);
    item.users.erase(std::ranges::unique(item.users).begin(), item.users.end());
    item.links += static_cast<int>(item.users.size());
    for (const int user : item.users) ++items[user].links;
  }
}

void Tree::Link(const Edge& edge) {
  const auto path_to = [&](int node) {
    std::vector<int> path;
    for (int item = groups + node; item != kNone; item = items[item].parent) path.push_back(item);
    std::ranges::reverse(path);
    return path;
  };
  const std::vector<int> from = path_to(edge.from);
  const std::vector<int> to = path_to(edge.to);
  const auto [source, user] = std::ranges::mismatch(from, to);
  items[*source].users.push_back(*user);
}

std::vector<int> Tree::InOrderOfFlow(int group) const {
  std::unordered_map<int, int> waiting;
  for (const int child : items[group].children) {
    for (const int user : items[child].users) ++waiting[user];
  }
  const auto key = [&](int item) {
    return std::tuple(waiting[item] > 0, items[item].position, item);
  };
  std::set<std::tuple<bool, double, int>> left;
  for (const int child : items[group].children) left.insert(key(child));
  std::vector<int> order;
  while (!left.empty()) {
    order.push_back(std::get<2>(left.extract(left.begin()).value()));
    for (const int user : items[order.back()].users) {
      if (left.erase(key(user)) == 0) continue;
      --waiting[user];
      left.insert(key(user));
    }
  }
  return order;
}

const std::string& Tree::LabelOf(int item) const {
  return item < groups ? outline_.groups[item].label : outline_.entries[item - groups].label;
}

int Tree::AddSection(int first, int last, int parent) {
  constexpr std::string_view kBetween = " … ";
  const std::string& start = LabelOf(first);
  const std::string& end = LabelOf(last);
  const size_t gap = end.rfind(kBetween);
  outline_.groups.push_back({Group::Kind::kSection,
                             start.substr(0, start.find(kBetween)).append(kBetween) +
                                 end.substr(gap == std::string::npos ? 0 : gap + kBetween.size()),
                             parent});
  return static_cast<int>(outline_.groups.size()) - 1;
}

void Tree::Move(int item, int group) {
  (item < groups ? outline_.groups[item].parent : outline_.entries[item - groups].group) = group;
}

}  // namespace sluice::view
