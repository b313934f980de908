// Divides each group that has too many children into sections, at its narrowest places. So a
// network without scopes folds into its blocks, and no one layout is ever large.

#include <algorithm>
#include <numeric>

#include "api/view/tree.h"
#include "frontend/basic_ops.h"

namespace sluice::view {
namespace {

constexpr int kMaxChildren = 36;
constexpr int kMinSectionSize = 3;
constexpr int kUsualSectionSize = 7;
constexpr int kMaxSections = 14;
constexpr int kMaxLinksOfOrdinaryChild = 12;
constexpr size_t kMaxLandmarks = 12;

class Divider {
 public:
  explicit Divider(Outline& outline)
      : outline_(outline), tree_(outline), position_(tree_.items.size(), kNone) {}

  void DivideAll() {
    for (int group = 0; group < tree_.groups; ++group) {
      outline_.groups[group].is_hub = IsHub(group);
      if (std::ssize(tree_.items[group].children) <= kMaxChildren) continue;
      const std::vector<int> children = tree_.InOrderOfFlow(group);
      row_ = children;
      LeaveOut([&](int item) { return IsHub(item); });
      LeaveOut([&](int item) { return IsInput(item); });
      LeaveOut([&](int item) { return IsResultOrAside(item); });
      if (std::ssize(row_) <= kMaxChildren) continue;
      MeasureCuts();
      // A section on both sides of a landmark would make a cycle with it.
      int begin = 0;
      int end = 0;
      for (const int child : children) {
        const Tree::Item& item = tree_.items[child];
        if (position_[child] != kNone) {
          ++end;
        } else if (!item.users.empty() && item.links > std::ssize(item.users)) {
          Divide(std::exchange(begin, end), end, SectionSize(std::ssize(row_)), group);
        }
      }
      Divide(begin, end, SectionSize(std::ssize(row_)), group);
    }
  }

 private:
  static int SectionSize(int64_t children) {
    return std::max(kUsualSectionSize, static_cast<int>(children / kMaxSections));
  }

  bool IsHub(int item) const { return tree_.items[item].links > kMaxLinksOfOrdinaryChild; }

  bool IsInput(int item) const {
    if (item < tree_.groups) return false;
    const OpDef* op = outline_.entries[item - tree_.groups].node->op;
    return op == &PlaceholderOp() || op == &PlaceholderWithDefaultOp();
  }

  bool IsResultOrAside(int item) const {
    return item < tree_.groups ? outline_.groups[item].kind == Group::Kind::kAside
                               : outline_.entries[item - tree_.groups].is_wanted;
  }

  // Landmarks stay in view, unless there are too many of a kind to be landmarks.
  template <typename Predicate>
  void LeaveOut(const Predicate& is_landmark) {
    if (std::cmp_less_equal(std::ranges::count_if(row_, is_landmark), kMaxLandmarks))
      std::erase_if(row_, is_landmark);
  }

  void MeasureCuts() {
    for (int i = 0; i < std::ssize(row_); ++i) position_[row_[i]] = i;
    widths_.assign(row_.size() + 1, 0);
    forks_.assign(row_.size() + 1, 0);
    for (int i = 0; i < std::ssize(row_); ++i) {
      int last = i;
      for (const int user : tree_.items[row_[i]].users) {
        last = std::max(last, position_[user]);
        if (position_[user] > i) ++forks_[i + 1];
      }
      ++widths_[i + 1];
      --widths_[last + 1];
    }
    std::partial_sum(widths_.begin(), widths_.end(), widths_.begin());
  }

  // Of the narrowest cuts, one just before a fork starts a block.
  int BestCut(int begin, int end, int size) const {
    const auto cost = [&](int cut) {
      return std::tuple(widths_[cut], forks_[cut] < 2, std::abs(cut - begin - size));
    };
    if (end - begin <= size + (size / 2)) return end;
    int best = begin + size;
    for (int cut = begin + (size / 2); cut <= begin + size + (size / 2); ++cut) {
      if (cost(cut) < cost(best)) best = cut;
    }
    return best;
  }

  void Divide(int begin, int end, int size, int parent) {
    while (begin < end) {
      const int cut = BestCut(begin, end, size);
      int section = parent;
      if (cut - begin >= kMinSectionSize)
        section = tree_.AddSection(row_[begin], row_[cut - 1], parent);
      if (cut - begin > kMaxChildren) Divide(begin, cut, SectionSize(cut - begin), section);
      for (int i = begin; i < cut && cut - begin <= kMaxChildren; ++i) tree_.Move(row_[i], section);
      begin = cut;
    }
  }

  Outline& outline_;
  Tree tree_;
  std::vector<int> position_;  // Of each item in its row, or `kNone`.
  std::vector<int> row_;       // The children that are being divided.
  std::vector<int> widths_;    // For a cut before each: how many before it have users after it.
  std::vector<int> forks_;     // How many users the one just before it has.
};

}  // namespace

void DivideIntoSections(Outline& outline) { Divider(outline).DivideAll(); }

}  // namespace sluice::view
