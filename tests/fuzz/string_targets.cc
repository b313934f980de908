// The readers behind the ops on strings.

#include <zlib.h>

#include "core/io/example.pb.h"
#include "core/io/files.h"
#include "importers/tensorflow/vocabulary.h"
#include "ops/images/decoding.h"
#include "ops/strings/examples.h"
#include "ops/strings/unicode.h"
#include "tests/fuzz/targets.h"
#include "tests/importers/image_files.h"

namespace sluice::fuzz {
namespace {

using namespace std::string_literals;

uint32_t BigEndian(std::string_view bytes) {
  uint32_t number = 0;
  for (const char byte : bytes) number = (number << 8U) | static_cast<uint8_t>(byte);
  return number;
}

// The checksum of each chunk of a PNG would stop nearly every mutation.
std::string WithTrueChecksums(std::string file) {
  for (size_t at = 8; file.starts_with("\x89PNG") && at + 12 <= file.size();) {
    const size_t length = BigEndian(file.substr(at, 4));
    if (length > file.size() - at - 12) break;
    const uint32_t checksum = crc32(0, reinterpret_cast<const Bytef*>(&file[at + 4]), length + 4);
    at += length + 8;
    for (unsigned shift = 32; shift > 0; shift -= 8)
      file[at++] = static_cast<char>(checksum >> (shift - 8));
  }
  return file;
}

// The length of the input chooses the options.
void ReadImage(std::string_view input, const ScratchFolder&) {
  const std::string file = WithTrueChecksums(std::string(input));
  const ImageOptions options = {.channels = static_cast<int>(input.size() % 5),
                                .has_16_bits = input.size() % 7 == 0,
                                .shrink = input.size() % 3 == 0 ? 4 : 1};
  ToString(DecodeImage(file, options));
  ToString(DecodeFrames(file));
}

void ReadFeatures(std::string_view input, const ScratchFolder&) {
  const std::array<FeatureRequest, 3> wanted = {{{"s", kString}, {"f", kF32}, {"i", kI64}}};
  const std::string record(input);
  for (const FeatureValues& feature :
       ParseExamples(Tensor::Strings({3}, {record, "", record}), wanted, wanted)) {
    const Ragged& rows = feature.rows;
    ToString(rows.Padded(rows.longest(), Tensor::Zeros(rows.values.dtype(), {})));
  }
}

Inputs FeatureSeeds() {
  example::Sequence record;
  for (const std::string name : {"s", "f", "i"}) {
    example::Entry& entry = *record.mutable_context()->add_entry();
    entry.set_name(name);
    example::List& list = *entry.mutable_list();
    if (name == "s") list.mutable_strings()->add_value("text");
    if (name == "f") list.mutable_floats()->add_value(1.5);
    if (name == "i") list.mutable_integers()->add_value(-300);
    example::Sequence::Entry& steps = *record.mutable_lists()->add_entry();
    steps.set_name(name);
    *steps.mutable_steps()->add_step() = list;
    steps.mutable_steps()->add_step();
  }
  return {record.SerializeAsString()};
}

void ReadVocabulary(std::string_view input, const ScratchFolder&) {
  using Format = tensorflow::VocabularyFormat;
  for (const Format& format :
       {Format{{Format::kWholeLine, kString}, {Format::kLineNumber, kI64}},
        Format{{0, kString}, {1, kF32}}, Format{{2, kI64}, {0, kString}, '\t', 2}}) {
    ToString(tensorflow::ParseVocabulary(input, format).keys);
  }
}

Inputs VocabularySeeds() { return {"a\t0.5\t1\nΟΣ ß\t-1e3\t2\n", "x\tinf\t-7\r\ny\t2\t+8\tmore"}; }

void ReadStringArray(std::string_view input, const ScratchFolder& folder) {
  const absl::StatusOr<Tensor> array = ReadNpy(folder.Write("array", input));
  Require(array.status());
  ToString(*array);
  if (array->dtype() != kString) return;
  for (const std::string& text : array->strings()) ToUpper(ToLower(text));
}

Inputs StringArraySeeds() {
  const auto file = [](const std::string& fields, const std::string& bytes) {
    const std::string header = "{'descr': " + fields + "}\n";
    return "\x93NUMPY\1\0"s + static_cast<char>(header.size()) + '\0' + header + bytes;
  };
  return {file("'|S3', 'fortran_order': True, 'shape': (2, 2)", "ab\0ß!\xe2\x82z\0\0\0"s),
          file("'<U2', 'fortran_order': False, 'shape': (1,)", "\xa3\3\0\0\0\0\0\0"s),
          file("'>U1', 'fortran_order': False, 'shape': ()", "\0\1\xd1\x1e"s)};
}

}  // namespace

std::vector<Target> StringTargets() {
  return {{"image", ReadImage, ImageFiles},
          {"features", ReadFeatures, FeatureSeeds, true},
          {"vocabulary", ReadVocabulary, VocabularySeeds},
          {"npy_strings", ReadStringArray, StringArraySeeds}};
}

}  // namespace sluice::fuzz
