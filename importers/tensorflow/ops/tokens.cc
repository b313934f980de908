// Ops that divide strings into words, n-grams and characters.

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "core/limits.h"
#include "importers/tensorflow/ops/arguments.h"
#include "importers/tensorflow/ops/host_arguments.h"
#include "importers/tensorflow/ops/registry.h"
#include "ops/strings/unicode.h"

namespace sluice::tensorflow {
namespace {

Tensors SplitAsSparse(const Tensor& strings,
                      absl::FunctionRef<std::vector<std::string_view>(std::string_view)> split) {
  if (strings.rank() != 1)
    Fail("shape-mismatch", "the input must be a vector, not %s", ToString(strings.type()));
  Ragged pieces = SplitStrings(strings, split);
  return AsSparse({pieces.lengths}, std::move(pieces.values));
}

// At any of the delimiter's bytes; or if it has none, into bytes.
Tensors SplitAtBytes(const HostCall& op) {
  const std::string& delimiters = ScalarText(op[1], "the delimiter");
  const bool skips_empty = op.attributes.GetOr("skip_empty", true);
  return SplitAsSparse(op[0], [&](std::string_view text) {
    std::vector<std::string_view> pieces;
    if (text.empty()) return pieces;
    for (const absl::string_view piece :
         absl::StrSplit(absl::string_view(text.data(), text.size()), absl::ByAnyChar(delimiters))) {
      if (!piece.empty() || !skips_empty) pieces.emplace_back(piece.data(), piece.size());
    }
    return pieces;
  });
}

Tensors SplitAtSeparator(const HostCall& op) {
  const std::string& separator = ScalarText(op[1], "the separator");
  const auto most = op.attributes.GetOr<int64_t>("maxsplit", -1);
  return SplitAsSparse(op[0], [&](std::string_view text) {
    if (most == 0) return std::vector{text};
    std::vector<std::string_view> pieces = Split(text, separator, most);
    // Unlike Python, TensorFlow keeps an empty rest after the last split.
    if (separator.empty() && std::ssize(pieces) == most) pieces.emplace_back();
    return pieces;
  });
}

Tensors MakeNGrams(const HostCall& op) {
  const auto padding = std::min<int64_t>(op.Get<int64_t>("pad_width"), INT32_MAX);
  const auto& separator = op.Get<std::string>("separator");
  const auto& left = op.Get<std::string>("left_pad");
  const auto& right = op.Get<std::string>("right_pad");
  StringsBuilder grams;
  // Each run of `width` among the words, with `margin` more on either side.
  const auto add_runs = [&](std::span<const std::string> words, int64_t width, int64_t margin) {
    StringBytes(width, 0);
    const int64_t count = std::ssize(words);
    std::vector<std::string_view> parts;
    for (int64_t first = -margin; first + width <= count + margin; ++first) {
      parts.clear();
      for (int64_t i = first; i < first + width; ++i) {
        const std::string& pad = i < 0 ? left : right;
        parts.emplace_back(i >= 0 && i < count ? words[i] : pad);
      }
      grams.Add(Join(parts, separator));
    }
  };

  Dims splits = {0};
  std::span<const std::string> rest = op[0].strings();
  for (const int64_t length : LengthsFromSplits(op[1], op[0].size())) {
    const std::span<const std::string> words = rest.first(length);
    rest = rest.subspan(length);
    for (const int64_t width : op.Get<Dims>("ngram_widths")) {
      if (width < 1) Fail("invalid-argument", "an n-gram cannot have %d words", width);
      add_runs(words, width, padding < 0 ? width - 1 : std::min(padding, width - 1));
    }
    if (grams.size() == splits.back() && length > 0 && op.Get<bool>("preserve_short_sequences"))
      add_runs(words, length + (2 * padding), padding);
    splits.push_back(grams.size());
  }
  return std::vector{std::move(grams).Finish(), Tensor::Vector(splits).Cast(op[1].dtype())};
}

// What an op does with bytes or numbers that are no character.
class Repairs {
 public:
  Repairs(const HostCall& op, std::initializer_list<const char*> encodings)
      : policy_(op.attributes.GetOr<std::string>("errors", "replace")),
        replacement_(
            static_cast<int32_t>(op.attributes.GetOr<int64_t>("replacement_char", 0xfffd))),
        includes_controls_(op.attributes.GetOr("replace_control_characters", false)) {
    for (const char* name : encodings) {
      const std::string encoding = absl::AsciiStrToUpper(op.Get<std::string>(name));
      if (encoding != "UTF-8" && encoding != "UTF8") FailAsUnsupported(name, encoding);
    }
  }

  std::vector<Character> Decode(std::string_view text) const {
    std::vector<Character> kept;
    for (Character character : CharactersOf(text)) {
      const bool is_malformed = character.code == Character::kMalformed;
      if (is_malformed && policy_ == "strict") {
        Fail("invalid-data", "byte %d of %s is not UTF-8", character.bytes.data() - text.data(),
             Shown(text));
      }
      if (is_malformed || (includes_controls_ && character.code < ' ')) {
        if (policy_ == "ignore") continue;
        character.code = replacement_;
      }
      kept.push_back(character);
    }
    return kept;
  }

  void Encode(int32_t code, std::string& text) const {
    if (AppendCharacter(code, text) || policy_ == "ignore") return;
    if (policy_ == "strict") Fail("invalid-data", "%d is not a character of Unicode", code);
    AppendCharacter(replacement_, text);
  }

 private:
  std::string policy_;
  int32_t replacement_;
  bool includes_controls_;
};

Tensors DecodeCharacters(const HostCall& op) {
  const Repairs repairs(op, {"input_encoding"});
  Dims splits = {0};
  std::vector<int32_t> codes;
  Dims offsets;
  ForEachString(op[0], [&](std::string_view text) {
    for (const auto [code, bytes] : repairs.Decode(text)) {
      codes.push_back(code);
      offsets.push_back(bytes.data() - text.data());
    }
    splits.push_back(std::ssize(codes));
  });
  return std::vector{Tensor::Vector(splits).Cast(op.Get<DType>("Tsplits")), Tensor::Vector(codes),
                     Tensor::Vector(offsets)};
}

Tensor EncodeCharacters(const HostCall& op) {
  const Repairs repairs(op, {"output_encoding"});
  StringsBuilder result;
  auto next = op[0].data<int32_t>().begin();
  for (const int64_t length : LengthsFromSplits(op[1], op[0].size())) {
    std::string text;
    for (int64_t i = 0; i < length; ++i) repairs.Encode(*next++, text);
    result.Add(std::move(text));
  }
  return std::move(result).Finish();
}

Tensor Transcode(const HostCall& op) {
  const Repairs repairs(op, {"input_encoding", "output_encoding"});
  return MapStrings(op[0], [&](std::string_view text) {
    std::string result;
    for (const Character& character : repairs.Decode(text)) repairs.Encode(character.code, result);
    return result;
  });
}

constexpr const char* kSplit = "string, string -> indices:i64, values:string, shape:i64";

const bool kRegistered = RegisterTensorFlowOps({
    {"StringSplit", kSplit, OnHost(SplitAtBytes)},
    {"StringSplitV2", kSplit, OnHost(SplitAtSeparator)},
    {"StringNGrams", "string, Tsplits -> ngrams:string, ngrams_splits:Tsplits", OnHost(MakeNGrams)},
    {"UnicodeDecode", "string -> row_splits:Tsplits=i64, char_values:i32",
     OnHost(DecodeCharacters)},
    {"UnicodeDecodeWithOffsets",
     "string -> row_splits:Tsplits=i64, char_values:i32, char_to_byte_starts:i64",
     OnHost(DecodeCharacters)},
    {"UnicodeEncode", "i32, Tsplits -> string", OnHost(EncodeCharacters)},
    {"UnicodeTranscode", "string -> string", OnHost(Transcode)},
});

}  // namespace
}  // namespace sluice::tensorflow
