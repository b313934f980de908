// Ops that read numbers, rows of CSV and images out of strings.

#include <algorithm>

#include "core/limits.h"
#include "frontend/node_store.h"
#include "importers/tensorflow/ops/arguments.h"
#include "importers/tensorflow/ops/host_arguments.h"
#include "importers/tensorflow/ops/registry.h"
#include "ops/images/decoding.h"
#include "ops/primitives/math.h"
#include "ops/primitives/strided.h"
#include "ops/strings/numbers.h"

namespace sluice::tensorflow {
namespace {

// Each string is cut or padded with zeros to `length` bytes.
Tensor NumbersInBytes(const HostCall& op, int64_t length) {
  const DType dtype = op.Get<DType>("out_type");
  const int64_t width = StoredBytes(dtype, {});
  if (width == 0 || length < 0 || length % width != 0)
    Fail("invalid-data", "%s cannot be read as %s", CountOf(length, "byte"), ToString(dtype));
  Dims dims = op[0].dims();
  dims.push_back(length / width);
  limits::kUnpackedBytes.Check(StoredBytes(dtype, dims), "the numbers take");
  Tensor numbers = Tensor::Zeros(dtype == kBool ? kU8 : dtype, dims);
  const std::span<std::byte> bytes = numbers.mutable_bytes();
  for (int64_t i = 0; const std::string_view text : op[0].strings())
    std::ranges::copy(std::as_bytes(std::span(text.substr(0, length))),
                      bytes.begin() + (length * i++));
  const size_t word = dtype == kC64 ? sizeof(float) : width;
  for (size_t i = 0; !op.attributes.GetOr("little_endian", true) && i < bytes.size(); i += word)
    std::ranges::reverse(bytes.subspan(i, word));
  return numbers.Cast(dtype);
}

Tensor DecodeRaw(const HostCall& op) {
  const size_t length = op[0].size() > 0 ? op[0].strings()[0].size() : 0;
  ForEachString(op[0], [&](std::string_view text) {
    if (text.size() != length)
      Fail("invalid-data", "the first string has %d bytes, but another has %d", length,
           text.size());
  });
  return NumbersInBytes(op, static_cast<int64_t>(length));
}

// Takes a field that is in quotes, in which two quotes stand for one, off the start of `rest`.
std::string TakeQuoted(std::string_view& rest, char delimiter) {
  std::string field;
  while (rest.starts_with('"')) {
    const size_t end = rest.find('"', 1);
    if (end == std::string_view::npos) Fail("invalid-data", "a quote in the row is never closed");
    field += rest.substr(1, end - 1);
    rest.remove_prefix(end + 1);
    if (rest.starts_with('"')) field += '"';
  }
  if (!rest.empty() && rest[0] != delimiter)
    Fail("invalid-data", "%s follows the closing quote of a field", Shown(rest));
  return field;
}

std::vector<std::string> FieldsOf(std::string_view row, char delimiter, bool has_quotes) {
  std::vector<std::string> fields;
  while (!row.empty() && (row.back() == '\n' || row.back() == '\r')) row.remove_suffix(1);
  for (bool has_more = !row.empty(); has_more; row.remove_prefix(has_more ? 1 : 0)) {
    if (has_quotes && row.starts_with('"')) {
      fields.push_back(TakeQuoted(row, delimiter));
    } else {
      const std::string& field = fields.emplace_back(row.substr(0, row.find(delimiter)));
      if (has_quotes && field.find('"') != std::string::npos)
        Fail("invalid-data", "the field %s has a quote, but is not in quotes", Shown(field));
      row.remove_prefix(field.size());
    }
    has_more = !row.empty();
  }
  return fields;
}

// A column without a default is required.
Tensors DecodeCsv(const HostCall& op) {
  const auto delimiter = op.attributes.GetOr<std::string>("field_delim", ",");
  if (delimiter.size() != 1) FailAsUnsupported("field_delim", delimiter);
  const auto missing = op.attributes.GetOr<std::string>("na_value", "");
  const std::span<const Tensor> defaults = op.inputs.subspan(1);
  const Dims selected = op.attributes.GetOr<Dims>("select_cols", {});
  if (!selected.empty() && selected.size() != defaults.size())
    Fail("invalid-node", "it selects %d columns, but has %d defaults", selected.size(),
         defaults.size());
  std::vector<StringsBuilder> columns(defaults.size());
  std::vector<Dims> positions(defaults.size());
  ForEachString(op[0], [&](std::string_view row) {
    const std::vector<std::string> fields =
        FieldsOf(row, delimiter[0], op.attributes.GetOr("use_quote_delim", true));
    for (size_t i = 0; i < defaults.size(); ++i) {
      const size_t column = selected.empty() ? i : selected[i];
      if (column >= fields.size() || (selected.empty() && fields.size() != defaults.size())) {
        Fail("invalid-data", "the row %s has %s, but the model reads %d", Shown(row),
             CountOf(std::ssize(fields), "field"), selected.empty() ? defaults.size() : column + 1);
      }
      const bool is_missing = fields[column].empty() || fields[column] == missing;
      if (is_missing && defaults[i].size() == 0)
        Fail("invalid-data", "field %d of the row %s is missing, and has no default", column,
             Shown(row));
      positions[i].push_back(is_missing ? -1 : columns[i].size());
      columns[i].Add(is_missing ? "0" : fields[column]);
    }
  });
  Tensors results;
  for (size_t i = 0; i < defaults.size(); ++i) {
    Tensor column = std::move(columns[i]).Finish(op[0].dims());
    if (defaults[i].dtype() != kString) column = ParseNumbers(column, defaults[i].dtype());
    results.push_back(PickElements(column, defaults[i], positions[i]).Reshaped(op[0].dims()));
  }
  return results;
}

ImageOptions OptionsOf(const HostCall& op) {
  const auto small = [&](const char* name, int64_t fallback) {
    return static_cast<int>(std::clamp<int64_t>(op.attributes.GetOr(name, fallback), -1, 100));
  };
  return {.channels = small("channels", 0),
          .has_16_bits = op.attributes.GetOr("dtype", kU8) != kU8,
          .shrink = small("ratio", 1),
          .has_fast_dct = op.attributes.GetOr<std::string>("dct_method", "") != "INTEGER_ACCURATE",
          .interpolates_chroma = op.attributes.GetOr("fancy_upscaling", true)};
}

const std::string& FileOf(const HostCall& op) { return ScalarText(op[0], "the image file"); }

// As in TensorFlow, the op of each format takes the others too.
Tensor DecodeStill(const HostCall& op) { return DecodeImage(FileOf(op), OptionsOf(op)); }

Tensor DecodeCrop(const HostCall& op) {
  const Tensor image = DecodeStill(op);
  const Dims& sizes = image.dims();
  const Dims box = IntegersOf(op[1]);
  if (box.size() != 4 || std::min(box[0], box[1]) < 0 || std::min(box[2], box[3]) < 1 ||
      box[0] + box[2] > sizes[0] || box[1] + box[3] > sizes[1])
    Fail("invalid-argument", "cannot crop %s from an image of %s", ToString(box), ToString(sizes));
  return ReadView(image, {RowMajorStrides(sizes), ((box[0] * sizes[1]) + box[1]) * sizes[2]},
                  {box[2], box[3], sizes[2]});
}

// TensorFlow widens the levels of a PNG by repeating their byte, and those of other files with
// zeros.
Tensor DecodeAny(const HostCall& op) {
  const std::string& file = FileOf(op);
  const bool has_frames = IsGif(file) && op.attributes.GetOr("expand_animations", true);
  Tensor image = has_frames ? DecodeFrames(file, OptionsOf(op)) : DecodeStill(op);
  if (op.Get<DType>("dtype") == kU16 && !file.starts_with("\x89PNG")) {
    for (uint16_t& level : image.mutable_data<uint16_t>()) level &= 0xff00U;
  }
  return image;
}

// Floats are in [0, 1].
Value ExpandDecodeImage(const Expansion& op) {
  const Value image = OnHost(DecodeAny)(op).front();
  return op.Get<DType>("dtype") == kF32 ? Cast(image, kF32) * (1.0F / UINT16_MAX) : image;
}

const bool kRegistered = RegisterTensorFlowOps({
    {"DecodeRaw", "string -> out_type", OnHost(DecodeRaw)},
    {"DecodePaddedRaw", "string, i32 -> out_type", OnHost([](const HostCall& op) {
       return NumbersInBytes(op, ScalarInteger(op[1], "the length"));
     })},
    {"DecodeCSV", "string, OUT_TYPE... -> OUT_TYPE...", OnHost(DecodeCsv)},

    {"DecodeBmp DecodeJpeg", "string -> u8", OnHost(DecodeStill)},
    {"DecodePng", "string -> dtype=u8", OnHost(DecodeStill)},
    {"DecodeGif", "string -> u8",
     OnHost([](const HostCall& op) { return DecodeFrames(FileOf(op), {.channels = 3}); })},
    {"DecodeImage", "string -> dtype=u8", ExpandDecodeImage},
    {"DecodeAndCropJpeg", "string, i32 -> u8", OnHost(DecodeCrop)},
    {"ExtractJpegShape", "string -> output_type=i32", OnHost([](const HostCall& op) {
       return Tensor::Vector(SizesOfJpeg(FileOf(op))).Cast(op.Get<DType>("output_type"));
     })},
});

}  // namespace
}  // namespace sluice::tensorflow
