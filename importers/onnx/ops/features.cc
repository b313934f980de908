// The preparation of features for classical models.

#include <algorithm>

#include "importers/common/arguments.h"
#include "importers/onnx/ops/conversions.h"
#include "importers/onnx/ops/registry.h"
#include "ops/indexing.h"
#include "ops/primitives/primitives.h"
#include "ops/reduction.h"

namespace sluice::onnx {
namespace {

// [rows, grams]: how often each of `grams`[grams, n] occurs in each row, with even gaps.
Value Occurrences(const Invocation& op, Value rows, const Tensor& grams) {
  const int64_t length = rows.shape()[1].size();
  const int64_t n = grams.dims()[1];
  Value counts = Zeros(op, kF32, {rows.shape()[0].size(), grams.dims()[0]});
  const int64_t max_skip = n == 1 ? 0 : op.Get<int64_t>("max_skip_count");
  for (int64_t skip = 0; skip <= max_skip && (n - 1) * (skip + 1) < length; ++skip) {
    const Value candidates = ExpandDims(primitive::Windows(rows, 1, n, 1, skip + 1), 2);
    counts += Sum(Cast(All(Equal(candidates, grams), 3), kF32), 1);
  }
  return counts;
}

// The pool lists all the 1-grams, then all the 2-grams, and so on.
Value ExpandTfIdfVectorizer(const Invocation& op) {
  RequireDType(op[0].type(), Accepts::kIntegers);
  const auto& pool = op.Get<Dims>("pool_int64s");
  const auto& columns = op.Get<Dims>("ngram_indexes");
  Dims bounds = op.Get<Dims>("ngram_counts");
  bounds.push_back(std::ssize(pool));
  const auto require_fit = [](bool fits) {
    if (!fits) Fail("invalid-argument", "`ngram_counts` and `ngram_indexes` do not fit the pool");
  };
  require_fit(!columns.empty() && bounds.front() >= 0 && std::ranges::is_sorted(bounds));
  const int64_t width = ElementCount(Dims{std::ranges::max(columns)}) + 1;
  const bool is_batch = op[0].rank() > 1;
  const Value rows = is_batch ? OfRank(op[0], 2, "the input") : AsMatrix(op[0], 0);

  Value counts = Zeros(op, kF32, {width, rows.shape()[0].size()});
  auto next_column = columns.begin();
  for (int64_t n = 1; n < std::ssize(bounds); ++n) {
    const Dims items(pool.begin() + bounds[n - 1], pool.begin() + bounds[n]);
    const int64_t grams = std::ssize(items) / n;
    require_fit(items.size() % n == 0 && grams <= columns.end() - next_column);
    const Dims own_columns(next_column, next_column + grams);
    next_column += grams;
    if (n < op.Get<int64_t>("min_gram_length") || n > op.Get<int64_t>("max_gram_length")) continue;
    const Value found = Occurrences(op, As(rows, kI64), Tensor::Of({grams, n}, items));
    counts = Scatter(counts, Tensor::Vector(own_columns), SwapAxes(found), Combine::kAdd);
  }
  Value y = is_batch ? SwapAxes(counts) : Squeeze(counts, {1});
  const std::string_view mode = op.Choice("mode", {"TF", "IDF", "TFIDF"});
  if (mode == "IDF") y = Minimum(y, 1);
  if (mode == "TF" || op.Floats("weights").empty()) return y;
  return y * Within(op.Constant(Tensor::Vector(op.Floats("weights")).Cast(kF32)), y, "the weights");
}

Value ExpandArrayFeatureExtractor(const Invocation& op) {
  const Value x = op[0].rank() == 1 ? ExpandDims(op[0], 0) : op[0];
  return Gather(x, Reshape(op[1], {ElementCount(SizesOf(op[1]))}), {.axis = -1});
}

Value ExpandScaler(const Invocation& op) {
  const Value x = Widened(op[0]);
  const auto by_feature = [&](const char* name) {
    const Tensor numbers = Tensor::Vector(op.Get<std::vector<double>>(name));
    return Within(op.Constant(numbers.Cast(x.dtype())), x, name);
  };
  return As((x - by_feature("offset")) * by_feature("scale"), kF32);
}

const bool kRegistered = RegisterOnnxOps({
    {"TfIdfVectorizer", 9, "_ -> f32",
     "max_gram_length max_skip_count min_gram_length mode ngram_counts ngram_indexes pool_int64s "
     "weights",
     ExpandTfIdfVectorizer},
    {"ai.onnx.ml.ArrayFeatureExtractor", 1, "T, i64 -> T", "", ExpandArrayFeatureExtractor},
    {"ai.onnx.ml.Binarizer", 1, "T -> T", "threshold",
     [](const Invocation& op) {
       return Cast(Widened(op[0]) > op.Float("threshold", 0), op[0].dtype());
     }},
    {"ai.onnx.ml.Scaler", 1, "_ -> f32", "offset scale", ExpandScaler},
});

}  // namespace
}  // namespace sluice::onnx
