#include "importers/onnx/ops/tree_table.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "importers/common/arguments.h"
#include "ops/bitcast.h"
#include "ops/primitives/math.h"
#include "ops/primitives/tree_ensemble.h"
#include "ops/primitives/type_rules.h"
#include "ops/slicing.h"

namespace sluice::onnx {
namespace {

using Subtree = TreeTable::Subtree;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

constexpr double kBelowAllNumbers = std::numeric_limits<double>::quiet_NaN();

// Floats as unsigned integers in the same order, with zero for a NaN.
Value Ordered(Value x) {
  const DType word = UnsignedLike(x.dtype());
  const Tensor sign = Tensor(uint64_t{1} << ((8 * SizeOf(word)) - 1)).Cast(word);
  const Value bits = Bitcast(x, word);
  return Where(IsNan(x), 0, Where(bits < sign, bits | sign, Not(bits)));
}

// An `Ordered` float is above the result just when that float is above `threshold`.
template <typename Float, typename Word>
Word OrderedThreshold(double threshold) {
  if (std::isnan(threshold)) return 0;
  auto rounded = static_cast<Float>(threshold);
  if (rounded > threshold) rounded = std::nextafter(rounded, static_cast<Float>(-kInfinity));
  const auto bits = std::bit_cast<Word>(rounded == 0 ? Float{0} : rounded);
  return rounded < 0 ? ~bits : bits | std::bit_cast<Word>(-Float{0});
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
  return Above(column, kBelowAllNumbers, yes, no);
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
  for (int64_t i = 0; const Subtree& row : rows_) {
    words.insert(words.end(),
                 {static_cast<Word>(row.feature + (row.is_negated ? first_negated : 0)),
                  OrderedThreshold<Float, Word>(row.threshold),
                  static_cast<Word>(row.child < 0 ? i : row.child)});
    ++i;
  }
  const auto count = static_cast<int64_t>(std::bit_ceil(rows_.size()));
  words.resize(count * primitive::kTreeFields);
  return Tensor::Of({count, primitive::kTreeFields}, words);
}

Value TreeTable::Walk(const Expansion& op, Value x, const Tensor& roots, const Tensor& leaves,
                      Combine combiner) const {
  // The columns are the features up to the last that is tested, and then their negations.
  int64_t plain = 0;
  int64_t negated = 0;
  for (const Subtree& row : rows_) {
    int64_t& count = row.is_negated ? negated : plain;
    if (row.child >= 0) count = std::max(count, row.feature + 1);
  }
  if (!std::in_range<int32_t>(rows_.size()) || !std::in_range<int32_t>(plain + negated))
    Fail("invalid-node", "trees can have at most 2^31 nodes and 2^30 features");
  const auto width = static_cast<int64_t>(std::bit_ceil<uint64_t>(plain + negated));
  const Value columns =
      Concat({Ordered(Slice(x, 1, {0, plain})), Ordered(-Slice(x, 1, {0, negated})),
              Zeros(op, UnsignedLike(x.dtype()), {SizeAt(x, 0), width - plain - negated})},
             1);
  const Tensor nodes =
      x.dtype() == kF64 ? Rows<double, uint64_t>(plain) : Rows<float, uint32_t>(plain);
  return primitive::TreeEnsemble(columns, op.Constant(nodes),
                                 op.Constant(roots.Cast(nodes.dtype())),
                                 op.Constant(leaves.Cast(x.dtype())),
                                 std::ranges::max(rows_, {}, &Subtree::depth).depth, combiner);
}

}  // namespace sluice::onnx
