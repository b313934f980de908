// Ops that change, measure and join strings.

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "core/limits.h"
#include "frontend/node_store.h"
#include "importers/tensorflow/ops/arguments.h"
#include "importers/tensorflow/ops/host_arguments.h"
#include "importers/tensorflow/ops/registry.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/strided.h"
#include "ops/strings/numbers.h"
#include "ops/strings/patterns.h"
#include "ops/strings/unicode.h"

namespace sluice::tensorflow {
namespace {

template <bool kUpper>
Tensor ChangeCase(const HostCall& op) {
  const auto encoding = op.attributes.GetOr<std::string>("encoding", "");
  if (encoding == "utf-8") return MapStrings(op[0], kUpper ? ToUpper : ToLower);
  if (!encoding.empty()) FailAsUnsupported("encoding", encoding);
  return MapStrings(op[0], [](std::string_view text) {
    std::string result(text);
    kUpper ? absl::AsciiStrToUpper(&result) : absl::AsciiStrToLower(&result);
    return result;
  });
}

Tensor Strip(const HostCall& op) {
  return MapStrings(op[0], [](std::string_view text) {
    return std::string(absl::StripAsciiWhitespace({text.data(), text.size()}));
  });
}

bool CountsCharacters(const HostCall& op) {
  const auto unit = op.attributes.GetOr<std::string>("unit", "BYTE");
  if (unit != "BYTE" && unit != "UTF8_CHAR") FailAsUnsupported("unit", unit);
  return unit == "UTF8_CHAR";
}

bool StartsCharacter(char byte) { return (static_cast<uint8_t>(byte) & 0xc0U) != 0x80; }

int64_t LengthOf(std::string_view text, bool in_characters) {
  return in_characters ? std::ranges::count_if(text, StartsCharacter) : std::ssize(text);
}

// How many bytes the first `count` units take.
size_t SpanOf(std::string_view text, uint64_t count, bool in_characters) {
  if (!in_characters) return std::min(count, text.size());
  size_t end = 0;
  for (; end < text.size(); ++end) {
    if (StartsCharacter(text[end]) && count-- == 0) break;
  }
  return end;
}

Tensor Length(const HostCall& op) {
  const bool in_characters = CountsCharacters(op);
  return MapToNumbers<int32_t>(
      op[0], [&](std::string_view text) { return LengthOf(text, in_characters); });
}

// A negative position counts from the end. A negative length takes all the bytes that are left, but
// no characters.
Tensor Substrings(const HostCall& op) {
  const bool in_characters = CountsCharacters(op);
  const Dims positions = IntegersOf(op[1]);
  const Dims lengths = IntegersOf(op[2]);
  size_t i = 0;
  return MapStrings(op[0], [&](std::string_view text) {
    const int64_t size = LengthOf(text, in_characters);
    const int64_t position = positions[i];
    if (position < -size || position > size)
      Fail("index-out-of-range", "%s has no position %d", Shown(text), position);
    text.remove_prefix(SpanOf(text, position < 0 ? position + size : position, in_characters));
    const int64_t length = in_characters ? std::max<int64_t>(lengths[i], 0) : lengths[i];
    ++i;
    return std::string(text.substr(0, SpanOf(text, length, in_characters)));
  });
}

Values ExpandSubstr(const Expansion& op) {
  const Sizes sizes = BroadcastShapes(op[0].shape(), op[1].shape()).symbolic_sizes();
  const std::array operands = {
      primitive::Broadcast(op[0], sizes), primitive::Broadcast(op[1], sizes),
      primitive::Broadcast(OfSizes(op[2], SizesOf(op[1]), "the lengths"), sizes)};
  return OnHost(Substrings)({{operands, op.attributes}, op.store});
}

Tensor JoinInputs(const HostCall& op) {
  return JoinStrings(op.inputs, op.attributes.GetOr<std::string>("separator", ""));
}

Tensor JoinGroups(const HostCall& op, const std::vector<std::vector<std::string_view>>& groups,
                  Dims dims) {
  const auto separator = op.attributes.GetOr<std::string>("separator", "");
  StringsBuilder result;
  for (const auto& group : groups) result.Add(Join(group, separator));
  return std::move(result).Finish(std::move(dims));
}

// The axis that is named first is joined first, so it varies fastest.
Tensor ReduceJoin(const HostCall& op) {
  const Dims& sizes = op[0].dims();
  const Dims axes = NormalizeAxes(IntegersOf(op[1]), op[0].rank());
  Dims kept = sizes;
  Dims within(sizes.size());
  int64_t length = 1;
  for (const int64_t axis : axes) {
    within[axis] = std::exchange(length, length * sizes[axis]);
    kept[axis] = 1;
  }
  StringBytes(ElementCount(kept), 0);
  std::vector groups(ElementCount(kept), std::vector<std::string_view>(length));
  auto next = op[0].strings().begin();
  ForEachPosition(sizes, BroadcastView(kept, sizes), {within},
                  [&](int64_t group, int64_t place) { groups[group][place] = *next++; });
  Dims dims;
  for (int64_t axis = 0; axis < op[0].rank(); ++axis) {
    if (op.attributes.GetOr("keep_dims", false) || std::ranges::count(axes, axis) == 0)
      dims.push_back(kept[axis]);
  }
  return JoinGroups(op, groups, dims);
}

Tensor JoinSegments(const HostCall& op) {
  const Dims& sizes = op[0].dims();
  if (op[1].rank() > op[0].rank() ||
      !std::equal(op[1].dims().begin(), op[1].dims().end(), sizes.begin())) {
    Fail("shape-mismatch", "the segment ids are %s, which is not how the shape of %s starts",
         ToString(op[1].type()), ToString(op[0].type()));
  }
  Dims dims(sizes.begin() + op[1].rank(), sizes.end());
  const int64_t width = ElementCount(dims);
  dims.insert(dims.begin(), ScalarInteger(op[2], "the number of segments"));
  StringBytes(ElementCount(dims), 0);
  std::vector<std::vector<std::string_view>> groups(ElementCount(dims));
  auto next = op[0].strings().begin();
  for (const int64_t id : IntegersOf(op[1])) {
    if (id < 0 || id >= dims[0])
      Fail("index-out-of-range", "the segment id %d is not in [0, %d)", id, dims[0]);
    for (int64_t i = 0; i < width; ++i) groups[(id * width) + i].emplace_back(*next++);
  }
  return JoinGroups(op, groups, dims);
}

Tensor AsString(const HostCall& op) {
  const auto setting = [&](const char* name) {
    return static_cast<int>(
        std::clamp<int64_t>(op.attributes.GetOr<int64_t>(name, -1), -1, INT32_MAX));
  };
  const auto fill = op.attributes.GetOr<std::string>("fill", "");
  if (fill.size() > 1 || fill.find_first_not_of(" +-0#") != std::string::npos)
    FailAsUnsupported("fill", fill);
  NumberFormat format = {
      .flag = fill[0], .width = setting("width"), .precision = setting("precision")};
  if (op.attributes.GetOr("scientific", false)) format.notation = 'e';
  if (op.attributes.GetOr("shortest", false)) format.notation = 'g';
  if (op[0].dtype() != kString) return FormatNumbers(op[0], format);
  return MapStrings(op[0], [&](std::string_view text) {
    const std::string padding(std::max<int64_t>(format.width - std::ssize(text), 0), ' ');
    return fill == "-" ? std::string(text) + padding : padding + std::string(text);
  });
}

// The static form of an op has as attributes what the other has as inputs.
const std::string& SettingOf(const HostCall& op, size_t input, const std::string& name) {
  return op.inputs.size() > input ? ScalarText(op[input], "the " + name)
                                  : op.Get<std::string>(name);
}

Tensor Replace(const HostCall& op) {
  return RegexReplace(op[0], SettingOf(op, 1, "pattern"), SettingOf(op, 2, "rewrite"),
                      op.attributes.GetOr("replace_global", true));
}

Tensor Match(const HostCall& op) { return RegexFullMatch(op[0], SettingOf(op, 1, "pattern")); }

// Both use the alphabet for URLs.
Tensor EncodeBase64(const HostCall& op) {
  const bool pads = op.attributes.GetOr("pad", false);
  return MapStrings(op[0], [&](std::string_view text) {
    std::string code = absl::WebSafeBase64Escape({text.data(), text.size()});
    if (pads) code.resize((code.size() + 3) / 4 * 4, '=');
    return code;
  });
}

Tensor DecodeBase64(const HostCall& op) {
  return MapStrings(op[0], [](std::string_view code) {
    std::string text;
    if (!absl::WebSafeBase64Unescape({code.data(), code.size()}, &text))
      Fail("invalid-data", "%s is not base64 with `-` and `_` for `+` and `/`", Shown(code));
    return text;
  });
}

const bool kRegistered = RegisterTensorFlowOps({
    {"StringLower", "string -> string", OnHost(ChangeCase<false>)},
    {"StringUpper", "string -> string", OnHost(ChangeCase<true>)},
    {"StringStrip", "string -> string", OnHost(Strip)},
    {"StringLength", "string -> i32", OnHost(Length)},
    {"Substr", "string, T, T -> string", ExpandSubstr},

    {"StringJoin", "N*string -> string", OnHost(JoinInputs)},
    {"_AddOfStrings", "string, string -> string", OnHost(JoinInputs)},
    {"ReduceJoin", "string, i32 -> string", OnHost(ReduceJoin)},
    {"UnsortedSegmentJoin", "string, Tindices, Tnumsegments -> string", OnHost(JoinSegments)},

    {"AsString", "T -> string", OnHost(AsString)},
    {"StringToNumber", "string -> out_type=f32",
     OnHost([](const HostCall& op) { return ParseNumbers(op[0], op.Get<DType>("out_type")); })},

    {"RegexReplace", "string, string, string -> string", OnHost(Replace)},
    {"StaticRegexReplace", "string -> string", OnHost(Replace)},
    {"RegexFullMatch", "string, string -> bool", OnHost(Match)},
    {"StaticRegexFullMatch", "string -> bool", OnHost(Match)},

    {"EncodeBase64", "string -> string", OnHost(EncodeBase64)},
    {"DecodeBase64", "string -> string", OnHost(DecodeBase64)},
});

}  // namespace
}  // namespace sluice::tensorflow
