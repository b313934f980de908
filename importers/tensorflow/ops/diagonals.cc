// Matrices to and from their diagonals. Diagonal k holds the elements at (i, i + k).

#include "importers/tensorflow/ops/arguments.h"
#include "importers/tensorflow/ops/registry.h"
#include "ops/array.h"
#include "ops/by_sizes.h"
#include "ops/indexing.h"
#include "ops/primitives/math.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/type_rules.h"

namespace sluice::tensorflow {
namespace {

// Some neighbouring diagonals of a matrix, packed as rows of one length with the highest first.
class Band {
 public:
  // Without an input `k`, it is the main diagonal.
  Band(const Expansion& op, size_t k) : op_(op) {
    if (k >= op.inputs.size()) return;
    const Dims ends = KnownIntegers(op, k, "`k`");
    if (ends.empty() || ends.size() > 2 || ends.front() > ends.back())
      Fail("invalid-argument", "%s is not a range of diagonals", ToString(ends));
    lowest_ = ends.front();
    highest_ = ends.back();
  }

  int64_t count() const { return highest_ - lowest_ + 1; }

  // The least rows and columns of a matrix whose longest diagonal in the band is that long.
  Dims LeastMatrix(int64_t length) const {
    return {length - std::min<int64_t>(highest_, 0), length + std::max<int64_t>(lowest_, 0)};
  }

  // Only a new matrix may be too small for some of the diagonals.
  Band& Within(Value matrices) {
    Fit(matrices);
    if ((lowest_ != 0 && lowest_ <= -rows_) || (highest_ != 0 && highest_ >= columns_))
      Fail("invalid-argument", "%s has no diagonals %d to %d", ToString(matrices.type()), lowest_,
           highest_);
    return *this;
  }

  Value Take(Value matrices, Value padding) {
    const Sizes sizes = Fit(matrices);
    const Value k = highest_ - ExpandDims(Counting(count()), 1);
    const Value place = Counting(length_) - Offset(k);
    const Value positions = ((place + Maximum(-k, 0)) * columns_) + place + Maximum(k, 0);
    const Value packed = Where((place >= 0) & (place < Length(k)),
                               Pick(matrices, rows_ * columns_, positions), padding);
    return primitive::Reshape(packed, sizes);
  }

  Value Put(Value matrices, Value diagonals) {
    OfSizes(diagonals, Fit(matrices), "the diagonals");
    const Value k = Counting(columns_) - ExpandDims(Counting(rows_), 1);
    const Value positions =
        ((highest_ - k) * length_) + Counting(columns_) - Maximum(k, 0) + Offset(k);
    const Value spread =
        primitive::Reshape(Pick(diagonals, count() * length_, positions), SizesOf(matrices));
    return Where((k >= lowest_) & (k <= highest_), spread, matrices);
  }

 private:
  // Gives the sizes of their packed diagonals.
  Sizes Fit(Value matrices) {
    RequireMinimumRank(matrices.type(), 2, "the matrices");
    Sizes sizes = SizesOf(matrices);
    rows_ = sizes[sizes.size() - 2];
    columns_ = sizes.back();
    length_ =
        std::min(rows_ + std::min<int64_t>(highest_, 0), columns_ - std::max<int64_t>(lowest_, 0));
    sizes.resize(sizes.size() - 2);
    batch_ = ElementCount(sizes);
    if (count() > 1) sizes.push_back(count());
    sizes.push_back(length_);
    return sizes;
  }

  Value Counting(int64_t size) const { return primitive::Iota(op_.store, size); }
  Value Length(Value k) const { return Minimum(rows_ + Minimum(k, 0), columns_ - Maximum(k, 0)); }

  // Where in its row a diagonal starts. The attribute says so for those above and those below.
  Value Offset(Value k) const {
    const auto align = op_.attributes.GetOr<std::string>("align", "LEFT_LEFT");
    const Value is_left =
        ((k >= 0) & align.starts_with("LEFT")) | ((k <= 0) & align.ends_with("LEFT"));
    return Where(is_left, 0, length_ - Length(k));
  }

  // The same matrix of positions from each of the batch's blocks of `size`.
  Value Pick(Value x, int64_t size, Value positions) const {
    const Sizes sizes = {batch_, positions.shape()[0].size(), positions.shape()[1].size()};
    if (size == 0) return Zeros(op_, x.dtype(), sizes);
    return primitive::Reshape(
        primitive::Gather(primitive::Reshape(x, {1, batch_, size, 1}),
                          primitive::Reshape(positions, {1, sizes[1] * sizes[2]})),
        sizes);
  }

  const Expansion& op_;
  int64_t lowest_ = 0;
  int64_t highest_ = 0;
  Size batch_;
  int64_t rows_ = 0;
  int64_t columns_ = 0;
  int64_t length_ = 0;
};

Value PaddingValue(const Expansion& op, size_t input) {
  return input < op.inputs.size() ? OfRank(op[input], 0, "the padding")
                                  : Zeros(op, op[0].dtype(), {});
}

Value ExpandMatrixDiag(const Expansion& op) {
  Band band(op, 1);
  const int packed_axes = band.count() > 1 ? 2 : 1;
  RequireMinimumRank(op[0].type(), packed_axes, "the diagonals");
  Sizes sizes = SizesOf(op[0]);
  const Dims least = band.LeastMatrix(sizes.back());
  Dims matrix = {-1, -1};
  if (op.inputs.size() > 1)
    matrix = {KnownInteger(op, 2, "the rows"), KnownInteger(op, 3, "the columns")};
  if (matrix == Dims{-1, -1}) matrix.assign(2, std::max(least[0], least[1]));
  sizes.resize(sizes.size() - packed_axes);
  for (const int i : {0, 1}) sizes.push_back(matrix[i] == -1 ? least[i] : matrix[i]);
  return band.Put(BroadcastToSizes(PaddingValue(op, 4), sizes), op[0]);
}

Value ExpandMatrixDiagPart(const Expansion& op) {
  return Band(op, 1).Within(op[0]).Take(op[0], PaddingValue(op, 2));
}
Value ExpandMatrixSetDiag(const Expansion& op) {
  return Band(op, 2).Within(op[0]).Put(op[0], op[1]);
}

// The third versions align the diagonals differently unless they are told otherwise.
auto Third(Value (*expand)(const Expansion&)) {
  return [=](const Expansion& op) {
    Attributes attributes = op.attributes;
    attributes.Set("align", attributes.GetOr<std::string>("align", "RIGHT_LEFT"));
    return expand({{op.inputs, attributes}, op.store});
  };
}

// These two take all of a tensor's elements, or all of its first half's, as one axis.
Value ExpandDiag(const Expansion& op) {
  RequireMinimumRank(op[0].type(), 1, "the diagonal");
  const Dims half = SizesOf(op[0]);
  const int64_t n = ElementCount(half);
  Dims sizes = half;
  sizes.insert(sizes.end(), half.begin(), half.end());
  return primitive::Reshape(
      Band(op, 1).Put(Zeros(op, op[0].dtype(), {n, n}), primitive::Reshape(op[0], {n})), sizes);
}

Value ExpandDiagPart(const Expansion& op) {
  Dims half = SizesOf(op[0]);
  half.resize(std::max<size_t>(half.size() / 2, 1));
  Dims sizes = half;
  sizes.insert(sizes.end(), half.begin(), half.end());
  const int64_t n = ElementCount(half);
  const Value matrix = primitive::Reshape(OfSizes(op[0], sizes, "the input"), {n, n});
  return primitive::Reshape(Band(op, 1).Take(matrix, PaddingValue(op, 1)), half);
}

const bool kRegistered = RegisterTensorFlowOps({
    {"Diag", "T -> T", ExpandDiag},
    {"DiagPart", "T -> T", ExpandDiagPart},
    {"MatrixDiag", "T -> T", ExpandMatrixDiag},
    {"MatrixDiagV2", "T, i32, i32, i32, T -> T", ExpandMatrixDiag},
    {"MatrixDiagV3", "T, i32, i32, i32, T -> T", Third(ExpandMatrixDiag)},
    {"MatrixDiagPart", "T -> T", ExpandMatrixDiagPart},
    {"MatrixDiagPartV2", "T, i32, T -> T", ExpandMatrixDiagPart},
    {"MatrixDiagPartV3", "T, i32, T -> T", Third(ExpandMatrixDiagPart)},
    {"MatrixSetDiag", "T, T -> T", ExpandMatrixSetDiag},
    {"MatrixSetDiagV2", "T, T, i32 -> T", ExpandMatrixSetDiag},
    {"MatrixSetDiagV3", "T, T, i32 -> T", Third(ExpandMatrixSetDiag)},
});

}  // namespace
}  // namespace sluice::tensorflow
