// Ops on strings, which the host computes.

#include "importers/onnx/ops/text.h"

#include <unordered_set>

#include "frontend/node_store.h"
#include "importers/onnx/ops/conversions.h"
#include "importers/onnx/ops/registry.h"
#include "ops/strings/numbers.h"
#include "ops/strings/patterns.h"
#include "ops/strings/text.h"
#include "ops/strings/unicode.h"

namespace sluice::onnx {
namespace {

// A float has eight digits, as in ONNX Runtime, and the specification's names if it is not finite.
Tensor Spelled(const Tensor& numbers) {
  const Tensor strings = FormatNumbers(numbers.dtype() == kBool ? numbers.Cast(kU8) : numbers,
                                       {.precision = 8, .notation = 'g'});
  return MapStrings(strings, [](std::string_view text) {
    if (text.ends_with("nan")) return std::string("NaN");
    return text.ends_with("inf") ? ToUpper(text) : std::string(text);
  });
}

// A word is dropped if it is a stop word. If all are, one empty string is left.
Tensor Normalized(const Invocation& op, const Tensor& words) {
  if (words.rank() != 1 && (words.rank() != 2 || words.dims()[0] != 1))
    Fail("shape-mismatch", "the words must be one row, not %s", ToString(words.type()));
  const auto comparable = [&](const std::string& word) {
    return op.Flag("is_case_sensitive") ? word : ToLower(word);
  };
  std::unordered_set<std::string> stop_words;
  for (const std::string& word : op.Strings("stopwords")) stop_words.insert(comparable(word));
  const std::string_view action = op.Choice("case_change_action", {"NONE", "LOWER", "UPPER"});
  StringsBuilder kept;
  for (const std::string& word : words.strings()) {
    if (stop_words.contains(comparable(word))) continue;
    kept.Add(action == "NONE" ? word : (action == "LOWER" ? ToLower : ToUpper)(word));
  }
  if (kept.size() == 0) kept.Add("");
  Dims dims = words.dims();
  dims.back() = kept.size();
  return std::move(kept).Finish(dims);
}

Values ExpandStringSplit(const Invocation& op) {
  const auto delimiter = op.attributes.GetOr<std::string>("delimiter", "");
  const int64_t most = op.Int("maxsplit", -1);
  const Tensor strings = op.store.ToHost(op[0]);
  const Ragged parts =
      SplitStrings(strings, [&](std::string_view text) { return Split(text, delimiter, most); });
  Dims dims = strings.dims();
  dims.push_back(parts.longest());
  return std::vector{
      op.store.FromHost(parts.Padded(dims.back(), Tensor::String("")).Reshaped(dims)),
      op.store.FromHost(Tensor::Of(strings.dims(), parts.lengths))};
}

const bool kRegistered = RegisterOnnxOps({
    {"StringConcat", 20, "string, string -> string", "",
     OnHost([](const HostCall& op) { return JoinStrings(op.inputs, ""); })},
    {"StringSplit", 20, "string -> string, i64", "delimiter maxsplit", ExpandStringSplit},
    // Case follows Unicode's rules for no language in particular, whatever the `locale`.
    {"StringNormalizer", 10, "string -> string",
     "case_change_action is_case_sensitive locale stopwords",
     [](const Invocation& op) {
       return op.store.FromHost(Normalized(op, op.store.ToHost(op[0])));
     }},
    {"RegexFullMatch", 20, "string -> bool", "pattern", OnHost([](const HostCall& op) {
       return RegexFullMatch(op[0], op.Get<std::string>("pattern"));
     })},
});

}  // namespace

Value Converted(const Expansion& op, Value x, DType dtype) {
  if ((x.dtype() == kString) == (dtype == kString)) return As(x, dtype);
  const Tensor given = op.store.ToHost(x);
  if (dtype == kString) return op.store.FromHost(Spelled(given));
  const DType parsed = dtype == kBool || IsHalf(dtype) ? kF32 : dtype;
  return op.store.FromHost(ParseNumbers(given, parsed).Cast(dtype));
}

}  // namespace sluice::onnx
