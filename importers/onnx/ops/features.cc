// The preparation of features for classical models.

#include <algorithm>
#include <cmath>

#include "core/elements.h"
#include "importers/common/arguments.h"
#include "importers/onnx/ops/conversions.h"
#include "importers/onnx/ops/predictions.h"
#include "importers/onnx/ops/registry.h"
#include "importers/onnx/ops/slicing.h"
#include "ops/indexing.h"
#include "ops/primitives/primitives.h"
#include "ops/reduction.h"
#include "ops/slicing.h"
#include "ops/strings/lookup.h"

namespace sluice::onnx {
namespace {

// [rows, grams]: how often each of `grams`[grams, n] occurs in each row, with even gaps.
Value Occurrences(const Invocation& op, Value rows, const Tensor& grams) {
  const int64_t length = rows.shape()[1].size();
  const int64_t n = grams.dims()[1];
  Value counts = Zeros(op, kF32, {SizeAt(rows, 0), grams.dims()[0]});
  const int64_t max_skip = n == 1 ? 0 : op.Get<int64_t>("max_skip_count");
  for (int64_t skip = 0; skip <= max_skip && (n - 1) * (skip + 1) < length; ++skip) {
    const Value candidates = ExpandDims(primitive::Windows(rows, 1, n, 1, skip + 1), 2);
    counts += Sum(Cast(All(Equal(candidates, grams), 3), kF32), 1);
  }
  return counts;
}

// The pool and the input as i64. A string gets the number of its last place in the pool.
std::pair<Dims, Value> NumberedTokens(const Invocation& op) {
  if (op[0].dtype() != kString) {
    RequireDType(op[0].type(), Accepts::kIntegers);
    return {op.Get<Dims>("pool_int64s"), As(op[0], kI64)};
  }
  const auto& strings = op.Get<std::vector<std::string>>("pool_strings");
  const Value pool = op.Constant(Tensor::Strings({std::ssize(strings)}, strings));
  const Value places = op.Constant(Tensor::Vector(AxisRange(0, std::ssize(strings))));
  const auto numbered = [&](Value x) { return Lookup(pool, places, x, op.Constant(int64_t{-1})); };
  return {Elements<int64_t>(op.Known(numbered(pool))), numbered(op[0])};
}

// The pool lists all the 1-grams, then all the 2-grams, and so on.
Value ExpandTfIdfVectorizer(const Invocation& op) {
  const auto [pool, tokens] = NumberedTokens(op);
  const auto& columns = op.Get<Dims>("ngram_indexes");
  Dims bounds = op.Get<Dims>("ngram_counts");
  bounds.push_back(std::ssize(pool));
  const auto require_fit = [](bool fits) {
    if (!fits) Fail("invalid-argument", "`ngram_counts` and `ngram_indexes` do not fit the pool");
  };
  require_fit(!columns.empty() && bounds.front() >= 0 && std::ranges::is_sorted(bounds));
  const int64_t width = ElementCount(Dims{std::ranges::max(columns)}) + 1;
  const bool is_batch = op[0].rank() > 1;
  const Value rows = is_batch ? OfRank(tokens, 2, "the input") : AsMatrix(tokens, 0);

  Value counts = Zeros(op, kF32, {width, SizeAt(rows, 0)});
  auto next_column = columns.begin();
  for (int64_t n = 1; n < std::ssize(bounds); ++n) {
    const Dims items(pool.begin() + bounds[n - 1], pool.begin() + bounds[n]);
    const int64_t grams = std::ssize(items) / n;
    require_fit(items.size() % n == 0 && grams <= columns.end() - next_column);
    const Dims own_columns(next_column, next_column + grams);
    next_column += grams;
    if (n < op.Get<int64_t>("min_gram_length") || n > op.Get<int64_t>("max_gram_length")) continue;
    const Value found = Occurrences(op, rows, Tensor::Of({grams, n}, items));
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

Value ExpandImputer(const Invocation& op) {
  const bool of_floats = IsFloat(op[0].dtype());
  const Tensor fills = of_floats
                           ? Tensor::Vector(op.Get<std::vector<double>>("imputed_value_floats"))
                           : Tensor::Vector(op.Get<Dims>("imputed_value_int64s"));
  const double missing = op.Float("replaced_value_float", 0);
  Value is_missing =
      of_floats ? Equal(op[0], missing) : Equal(As(op[0], kI64), op.Int("replaced_value_int64", 0));
  if (of_floats && std::isnan(missing)) is_missing = IsNan(op[0]);
  const Value imputed = Within(op.Constant(fills.Cast(op[0].dtype())), op[0], "the imputed values");
  return Where(is_missing, imputed, op[0]);
}

Value ExpandNormalizer(const Invocation& op) {
  const Value x = Widened(op[0]);
  const std::string_view norm = op.Choice("norm", {"MAX", "L1", "L2"});
  Value divisor = norm == "L1" ? Sum(Abs(x), -1, kKeepDims) : Max(x, -1, kKeepDims);
  if (norm == "L2") divisor = Sqrt(Sum(Square(x), -1, kKeepDims));
  return As(x / Where(Equal(divisor, 0), 1, divisor), kF32);
}

// Each input is cut or padded to its declared width.
Value ExpandFeatureVectorizer(const Invocation& op) {
  const Dims widths =
      OfLength(op.Ints("inputdimensions"), std::ssize(op.inputs), "inputdimensions");
  std::vector<Operand> parts;
  for (size_t i = 0; i < widths.size(); ++i) {
    const Value rows = As(AsMatrix(op[i], op[i].rank() > 1 ? 1 : 0), kF32);
    parts.emplace_back(WithLength(rows, 1, ElementCount(Dims{widths[i]})));
  }
  return Concat(parts, 1);
}

// In place of a map for each sample, the scores stay a matrix, with a column for each label.
Value ExpandZipMap(const Invocation& op) {
  const size_t labels =
      op.Ints("classlabels_int64s").size() + op.Strings("classlabels_strings").size();
  const Value scores = Samples(op);
  return OfSizes(scores, {SizeAt(scores, 0), labels}, "the scores");
}

const bool kRegistered = RegisterOnnxOps({
    {"TfIdfVectorizer", 9, "_ -> f32",
     "max_gram_length max_skip_count min_gram_length mode ngram_counts ngram_indexes pool_int64s "
     "pool_strings weights",
     ExpandTfIdfVectorizer},
    {"ai.onnx.ml.ArrayFeatureExtractor", 1, "T, i64 -> T", "", ExpandArrayFeatureExtractor},
    {"ai.onnx.ml.Binarizer", 1, "T -> T", "threshold",
     [](const Invocation& op) {
       return Cast(Widened(op[0]) > op.Float("threshold", 0), op[0].dtype());
     }},
    {"ai.onnx.ml.Scaler", 1, "_ -> f32", "offset scale", ExpandScaler},
    {"ai.onnx.ml.Imputer", 1, "T -> T",
     "imputed_value_floats imputed_value_int64s replaced_value_float replaced_value_int64",
     ExpandImputer},
    {"ai.onnx.ml.Normalizer", 1, "_ -> f32", "norm", ExpandNormalizer},
    {"ai.onnx.ml.FeatureVectorizer", 1, "_... -> f32", "inputdimensions", ExpandFeatureVectorizer},
    {"ai.onnx.ml.ZipMap", 1, "f32 -> f32", "classlabels_int64s classlabels_strings", ExpandZipMap},
});

}  // namespace
}  // namespace sluice::onnx
