// The readers of arrays, tables and records. Where a length or a checksum would stop nearly every
// mutation at the door, it is put right first.

#include <zlib.h>

#include <cstring>

#include "core/diagnostics/error.h"
#include "core/io/checkpoint_file.h"
#include "core/io/checksum.h"
#include "core/io/example.pb.h"
#include "core/io/files.h"
#include "core/io/idx.h"
#include "core/io/literal.h"
#include "core/io/record_reader.h"
#include "core/io/safetensors.h"
#include "ops/data/csv_table.h"
#include "tests/fuzz/targets.h"

namespace sluice::fuzz {
namespace {

using namespace std::string_literals;

constexpr std::array kDTypes = {kBool, kI8,  kI16, kI32, kI64, kU8, kU16,
                                kU32,  kU64, kF16, kF32, kF64, kC64};

// Every element is read as its own type, which shows up a bool that is neither true nor false.
void Use(const Tensor& tensor) {
  ToString(tensor);
  if (tensor.dtype() != kC64 && tensor.dtype() != kString) tensor.Cast(kF64);
}

void Use(const absl::StatusOr<Tensor>& tensor) {
  Require(tensor.status());
  Use(*tensor);
}

void Put(auto number, std::string& bytes, size_t offset) {
  std::memcpy(&bytes[offset], &number, sizeof number);
}

// One input in four keeps its damage.
bool IsLeftAlone(std::string_view input) { return Crc32c(input) % 4 == 0; }

std::vector<NamedTensor> Arrays() {
  std::vector<NamedTensor> arrays = {{"empty", Tensor::Zeros(kF32, {2, 0})}, {"scalar", 1.5}};
  for (const DType dtype : kDTypes)
    arrays.push_back({ToString(dtype), Tensor::Of<int>({2, 1, 2}, {1, 0, 3, 4}).Cast(dtype)});
  return arrays;
}

Inputs AndGzipped(Inputs seeds) {
  const ScratchFolder folder;
  for (const std::string& seed : Inputs(seeds)) {
    gzFile file = gzopen((folder / "packed").c_str(), "wb");
    gzwrite(file, seed.data(), seed.size());
    gzclose(file);
    seeds.push_back(folder.Read("packed"));
  }
  return seeds;
}

void ReadArray(std::string_view input, const ScratchFolder& folder) {
  constexpr size_t kHeaderAt = 10;
  std::string file(input);
  const size_t end = input.find('\n', kHeaderAt);
  if (end != std::string::npos && input[6] == 1 && !IsLeftAlone(input))
    Put(static_cast<uint16_t>(end + 1 - kHeaderAt), file, kHeaderAt - 2);
  Use(ReadNpy(folder.Write("array", file)));
}

Inputs ArraySeeds() {
  const ScratchFolder folder;
  Inputs seeds = {ContentsOf("tests/core/numpy/big_endian_fortran.npy")};
  for (const auto& [name, tensor] : Arrays()) {
    Require(WriteNpy(folder / "array", tensor));
    seeds.push_back(folder.Read("array"));
  }
  return seeds;
}

// A member is decoded before its checksum is compared.
void ReadArchive(std::string_view input, const ScratchFolder& folder) {
  const absl::StatusOr<std::vector<NamedTensor>> arrays = ReadNpz(folder.Write("archive", input));
  Require(arrays.status());
  for (const auto& [name, tensor] : *arrays) Use(tensor);
}

Inputs ArchiveSeeds() {
  const ScratchFolder folder;
  Require(WriteNpz(folder / "archive", absl::MakeConstSpan(Arrays()).first(3)));
  return {folder.Read("archive"), ContentsOf("tests/core/numpy/compressed.npz")};
}

void ReadOwnCheckpoint(std::string_view input, const ScratchFolder& folder) {
  constexpr size_t kHeaderAt = 8;
  std::string file(input);
  if (const size_t end = input.rfind('}');
      end != std::string::npos && end >= kHeaderAt && !IsLeftAlone(input))
    Put(std::min(input.find_first_not_of(' ', end + 1), input.size()) - kHeaderAt, file, 0);
  for (const auto& [name, tensor] : ReadCheckpointFile(folder.Write("file", file), {}).entries)
    Use(tensor);
}

Inputs OwnCheckpointSeeds() {
  const ScratchFolder folder;
  Inputs seeds;
  for (const auto& [name, tensor] : Arrays()) {
    const CheckpointEntries entries = {{name, tensor}, {"step", 7}};
    WriteCheckpointFile(folder / "checked", entries);
    Require(WriteSafetensors(folder / "plain", {entries}));
    seeds.insert(seeds.end(), {folder.Read("checked"), folder.Read("plain")});
  }
  return seeds;
}

void ReadIdxFile(std::string_view input, const ScratchFolder& folder) {
  Use(ReadIdx(folder.Write("array.gz", input)));
}

Inputs IdxSeeds() {
  return AndGzipped({"\0\0\x08\x02\0\0\0\x02\0\0\0\x01"s + "ab", "\0\0\x0d\x01\0\0\0\x01"s + "abcd",
                     "\0\0\x0e\x00"s + "abcdefgh"});
}

std::string WithTrueChecksums(std::string file) {
  constexpr size_t kHeaderBytes = 12;
  for (size_t at = 0; file.size() - at >= kHeaderBytes;) {
    uint64_t length = 0;
    std::memcpy(&length, &file[at], sizeof length);
    Put(MaskedCrc32c(file.substr(at, sizeof length)), file, at + sizeof length);
    at += kHeaderBytes;
    if (length > file.size() - at || file.size() - at - length < sizeof(uint32_t)) break;
    Put(MaskedCrc32c(file.substr(at, length)), file, at + length);
    at += length + sizeof(uint32_t);
  }
  return file;
}

void ReadRecords(std::string_view input, const ScratchFolder& folder) {
  const bool is_gzipped = input.starts_with("\x1f\x8b");
  const std::string file(input);
  RecordReader reader(
      folder.Write(is_gzipped ? "records.gz" : "records",
                   is_gzipped || IsLeftAlone(input) ? file : WithTrueChecksums(file)));
  while (reader.Next()) {
    for (const DType dtype : kDTypes) {
      for (const char* name : {"bytes", "floats", "integers"}) {
        try {
          Use(reader.Feature(name, dtype).value_or(Tensor()));
        } catch (const Error&) {
          if (dtype == kU8 && name[0] == 'b') throw;
        }
      }
    }
  }
}

std::string RecordOf(std::string_view example) {
  std::string record = std::string(12, '\0') + std::string(example) + std::string(4, '\0');
  Put(example.size(), record, 0);
  return WithTrueChecksums(record);
}

void ReadExample(std::string_view input, const ScratchFolder& folder) {
  ReadRecords(RecordOf(input), folder);
}

Inputs ExampleSeeds() {
  example::Example sample;
  const auto add = [&](const char* name) {
    example::Entry& entry = *sample.mutable_entries()->add_entry();
    entry.set_name(name);
    return entry.mutable_list();
  };
  add("bytes")->mutable_strings()->add_value("abcdefgh");
  add("floats")->mutable_floats()->add_value(1.5);
  add("integers")->mutable_integers()->add_value(300);
  return {sample.SerializeAsString()};
}

Inputs RecordSeeds() { return AndGzipped({RecordOf(ExampleSeeds()[0]) + RecordOf("")}); }

void ReadRows(const std::filesystem::path& path, const CsvOptions& options) {
  data::CsvTable table(path, options);
  std::vector<Tensor> cells;
  std::vector<std::byte*> targets;
  for (const CsvColumn& column : options.columns)
    targets.push_back(cells.emplace_back(Tensor::Zeros(column.dtype, {})).mutable_bytes().data());
  while (table.Next()) table.Convert(targets);
}

// With the file's own columns, then with others that are asked for.
void ReadTable(std::string_view input, const ScratchFolder& folder) {
  const std::filesystem::path path = folder.Write("table.gz", input);
  const DType dtype = kDTypes[input.size() % (kDTypes.size() - 1)];
  CatchErrors([&] {
    ReadRows(path, {.columns = {{"b", dtype, 1}, {.name = "a", .categories = {"x", "1"}}}});
    return absl::OkStatus();
  }).IgnoreError();
  ReadRows(path, data::WithColumnsOf(path, {}));
}

Inputs TableSeeds() {
  return AndGzipped({"a,b\n1,2\n1,-3e2\n",
                     "\xEF\xBB\xBFtitle\r\n\r\nA;\"b\"\r\n1,5;\"2\"\r\n1;+0;\r\n",
                     "sep=|\n0.5|nan\n1.234|18446744073709551615", "a\tb\t\"c\"\"\n\"\r1\t0\t3\r"});
}

void ReadLiteral(std::string_view input, const ScratchFolder&) {
  LooksLikeLiteral(input);
  for (const DType dtype : kDTypes)
    CatchErrors([&] { Use(ParseLiteral(input, dtype)); }).IgnoreError();
  Use(ParseLiteral(input, DType::kUnknown));
}

Inputs LiteralSeeds() {
  return {"True", "-0.25e1", "[[1, +2], [3, 4],]", "[nan, inf]", "[[], []]", R"(["a\n", 'b'])"};
}

}  // namespace

std::vector<Target> DataTargets() {
  return {{"safetensors", ReadOwnCheckpoint, OwnCheckpointSeeds},
          {"npy", ReadArray, ArraySeeds},
          {"npz", ReadArchive, ArchiveSeeds},
          {"tfrecord", ReadRecords, RecordSeeds},
          {"example", ReadExample, ExampleSeeds, true},
          {"idx", ReadIdxFile, IdxSeeds},
          {"csv", ReadTable, TableSeeds},
          {"literal", ReadLiteral, LiteralSeeds}};
}

}  // namespace sluice::fuzz
