#include "ops/strings/text.h"

#include <algorithm>
#include <numeric>

#include "core/limits.h"
#include "ops/primitives/strided.h"
#include "ops/primitives/type_rules.h"

namespace sluice {

Tensor MapStrings(const Tensor& strings,
                  absl::FunctionRef<std::string(std::string_view)> function) {
  StringsBuilder result;
  ForEachString(strings, [&](std::string_view text) { result.Add(function(text)); });
  return std::move(result).Finish(strings.dims());
}

std::string Join(std::span<const std::string_view> parts, std::string_view separator) {
  uint64_t length = 0;
  for (const std::string_view part : parts) length += part.size() + separator.size();
  StringBytes(1, length);
  std::string joined;
  joined.reserve(length);
  for (size_t i = 0; i < parts.size(); ++i) joined.append(i > 0 ? separator : "").append(parts[i]);
  return joined;
}

Tensor JoinStrings(std::span<const Tensor> parts, std::string_view separator) {
  Shape shape = Dims();
  for (const Tensor& part : parts) shape = BroadcastShapes(shape, part.dims());
  const Dims dims = shape.sizes();
  const int64_t count = ElementCount(dims);
  StringBytes(count, 0);
  std::vector<std::string_view> pieces(count * parts.size());
  const StridedView rows = {RowMajorStrides(dims)};
  for (size_t i = 0; i < parts.size(); ++i) {
    const std::span<const std::string> elements = parts[i].strings();
    ForEachPosition(
        dims, rows, BroadcastView(parts[i].dims(), dims),
        [&](int64_t row, int64_t from) { pieces[(row * parts.size()) + i] = elements[from]; });
  }
  StringsBuilder result;
  for (int64_t row = 0; row < count; ++row)
    result.Add(Join(std::span(pieces).subspan(row * parts.size(), parts.size()), separator));
  return std::move(result).Finish(dims);
}

std::vector<std::string_view> Split(std::string_view text, std::string_view separator,
                                    int64_t max_splits) {
  constexpr std::string_view kSpace = " \t\n\v\f\r";
  std::vector<std::string_view> pieces;
  while (true) {
    if (separator.empty()) {
      text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
      if (text.empty()) return pieces;
    }
    size_t end = separator.empty() ? text.find_first_of(kSpace) : text.find(separator);
    if (std::ssize(pieces) == max_splits) end = std::string_view::npos;
    pieces.push_back(text.substr(0, end));
    if (end == std::string_view::npos) return pieces;
    text.remove_prefix(end + separator.size());
  }
}

int64_t Ragged::longest() const { return lengths.empty() ? 0 : std::ranges::max(lengths); }

Dims Ragged::Splits() const {
  Dims splits(lengths.size() + 1);
  std::partial_sum(lengths.begin(), lengths.end(), splits.begin() + 1);
  return splits;
}

Tensor Ragged::Padded(int64_t width, const Tensor& filler) const {
  const Dims dims = {std::ssize(lengths), width};
  limits::kUnpackedBytes.Check(StoredBytes(kI64, dims), "the padded rows take");
  std::vector<int64_t> positions(ElementCount(dims), -1);
  int64_t first = 0;
  for (int64_t row = 0; row < dims[0]; first += lengths[row++])
    std::iota(positions.begin() + (row * width), positions.begin() + (row * width) + lengths[row],
              first);
  return PickElements(values, filler, positions).Reshaped(dims);
}

Ragged SplitStrings(const Tensor& strings,
                    absl::FunctionRef<std::vector<std::string_view>(std::string_view)> split) {
  StringsBuilder values;
  Dims lengths;
  ForEachString(strings, [&](std::string_view text) {
    const std::vector<std::string_view> pieces = split(text);
    for (const std::string_view piece : pieces) values.Add(std::string(piece));
    lengths.push_back(std::ssize(pieces));
  });
  return {std::move(values).Finish(), std::move(lengths)};
}

Tensor PickElements(const Tensor& source, const Tensor& others,
                    std::span<const int64_t> positions) {
  RequireSameDType(std::array{source.type(), others.type()});
  if (source.dtype() == kString) {
    StringsBuilder result;
    for (const int64_t i : positions)
      result.Add(i >= 0 ? source.strings()[i] : others.strings()[-1 - i]);
    return std::move(result).Finish();
  }
  Tensor result = Tensor::Uninitialized(source.dtype(), {std::ssize(positions)});
  const int64_t width = SizeOf(source.dtype());
  const std::byte* own = source.bytes().data();
  const std::byte* other = others.bytes().data();
  std::byte* next = result.mutable_bytes().data();
  for (const int64_t i : positions)
    next = std::copy_n(i >= 0 ? own + (i * width) : other + ((-1 - i) * width), width, next);
  return result;
}

}  // namespace sluice
