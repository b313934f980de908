#include "importers/onnx/ops/tree_table.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "ops/math.h"
#include "ops/primitives/tree_ensemble.h"
#include "ops/slicing.h"
#include "ops/type_rules.h"

namespace sluice::onnx {
namespace {

using Subtree = TreeTable::Subtree;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// A `Float` is above the result just when it is above `threshold`.
template <typename Float>
Float RoundedDown(double threshold) {
  const auto nearest = static_cast<Float>(threshold);
  return nearest > threshold ? std::nextafter(nearest, static_cast<Float>(-kInfinity)) : nearest;
}

}  // namespace

Subtree TreeTable::Leaf(int64_t row) { return {.feature = row, .threshold = kInfinity}; }

int64_t TreeTable::Add(const Subtree& subtree) {
  rows_.push_back(subtree);
  return std::ssize(rows_) - 1;
}

Subtree TreeTable::Above(Column column, double threshold, const Subtree& yes, const Subtree& no) {
  const int64_t child = Add(no);
  Add(yes);
  return {column.feature, threshold, child, std::max(yes.depth, no.depth) + 1, column.is_negated};
}

Subtree TreeTable::AtLeast(Column column, double threshold, const Subtree& yes, const Subtree& no) {
  if (threshold == -kInfinity) return IsNumber(column, yes, no);
  return Above(column, std::nextafter(threshold, -kInfinity), yes, no);
}

Subtree TreeTable::IsNumber(Column column, const Subtree& yes, const Subtree& no) {
  return Above(column, 0, yes, Above(-column, -1, yes, no));
}

// A binary search.
Subtree TreeTable::Among(Column column, std::span<const double> sorted, const Subtree& yes,
                         const Subtree& no) {
  if (sorted.empty()) return no;
  const size_t middle = sorted.size() / 2;
  const Subtree below = Among(column, sorted.first(middle), yes, no);
  const Subtree above = Among(column, sorted.subspan(middle + 1), yes, no);
  return Above(column, sorted[middle], above, AtLeast(column, sorted[middle], yes, below));
}

Subtree TreeTable::Membership(Column column, std::vector<double> members, const Subtree& inside,
                              const Subtree& outside, bool is_nan_inside) {
  std::erase_if(members, [](double member) { return std::isnan(member); });
  std::ranges::sort(members);
  const Subtree search = Among(column, members, inside, outside);
  return is_nan_inside ? IsNumber(column, search, inside) : search;
}

Subtree TreeTable::Branch(const TreeNode& node, const Subtree& if_true, const Subtree& if_false) {
  const Column x = {node.feature, false};
  const bool nan = node.holds_for_nan;
  if (node.test == Test::kMember) return Membership(x, node.members, if_true, if_false, nan);
  if (node.test == Test::kNotEqual) return Membership(x, {node.threshold}, if_false, if_true, !nan);
  if (node.test == Test::kEqual || std::isnan(node.threshold))
    return Membership(x, {node.threshold}, if_true, if_false, nan);

  // x < t is -x > -t. If a NaN must pass, the opposite is tested instead, which it fails.
  const bool is_less = node.test == Test::kLess || node.test == Test::kLessEqual;
  const bool is_strict = node.test == Test::kLess || node.test == Test::kGreater;
  const Column column = is_less != nan ? -x : x;
  const double threshold = is_less != nan ? -node.threshold : node.threshold;
  const Subtree& yes = nan ? if_false : if_true;
  const Subtree& no = nan ? if_true : if_false;
  return is_strict != nan ? Above(column, threshold, yes, no) : AtLeast(column, threshold, yes, no);
}

template <typename Float, typename Word>
Tensor TreeTable::Rows(int64_t first_negated) const {
  std::vector<Word> words;
  words.reserve(rows_.size() * primitive::kTreeFields);
  for (int64_t i = 0; const Subtree& row : rows_) {
    words.insert(words.end(),
                 {static_cast<Word>(row.feature + (row.is_negated ? first_negated : 0)),
                  std::bit_cast<Word>(RoundedDown<Float>(row.threshold)),
                  static_cast<Word>(row.child < 0 ? i : row.child)});
    ++i;
  }
  return Tensor::Of({std::ssize(rows_), primitive::kTreeFields}, words);
}

Value TreeTable::Walk(const Expansion& op, Value x, const Tensor& roots, const Tensor& leaves,
                      const std::string& combiner) const {
  const auto tests = [&](bool is_negated) {
    return std::ranges::any_of(
        rows_, [&](const Subtree& row) { return row.child >= 0 && row.is_negated == is_negated; });
  };
  int64_t first_negated = 0;
  if (tests(/*is_negated=*/true)) {
    if (tests(/*is_negated=*/false)) first_negated = SizeAt(x, 1);
    x = first_negated > 0 ? Concat({x, -x}, 1) : -x;
  }
  if (!std::in_range<int32_t>(rows_.size()) || SizeAt(x, 1) > INT32_MAX)
    Fail("invalid-node", "trees can have at most 2^31 nodes and 2^30 features");
  const Tensor nodes = x.dtype() == kF64 ? Rows<double, int64_t>(first_negated)
                                         : Rows<float, int32_t>(first_negated);
  return primitive::TreeEnsemble(x, op.Constant(nodes), op.Constant(roots.Cast(nodes.dtype())),
                                 op.Constant(leaves.Cast(x.dtype())),
                                 std::ranges::max(rows_, {}, &Subtree::depth).depth, combiner);
}

}  // namespace sluice::onnx
