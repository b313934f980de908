#include "core/io/safetensors.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "core/io/file_names.h"
#include "core/io/input_file.h"
#include "core/io/json_text.h"
#include "core/io/npy.h"
#include "core/io/output_file.h"
#include "core/io/safetensors_entries.h"
#include "core/limits.h"

namespace sluice {
namespace {

using Json = nlohmann::json;

static_assert(std::endian::native == std::endian::little);

constexpr const char* kMetadataKey = "__metadata__";
constexpr uint64_t kMaxHeaderBytes = 100'000'000;  // The limit of the format's own library.

std::string SpellingOf(DType dtype) { return absl::AsciiStrToUpper(ToString(dtype)); }

struct Entry {
  std::string name;
  DType dtype;
  Dims dims;
  int64_t begin = 0;
  int64_t end = 0;
};

[[noreturn]] void FailAsMalformed(const std::string& name) {
  Fail("invalid-file", "the header's entry `%s` is malformed", name);
}

Dims Counts(const std::string& name, const Json& list) {
  Dims counts;
  for (const Json& count : list.get_ref<const Json::array_t&>()) {
    if (!count.is_number_unsigned() || count.get<int64_t>() < 0) FailAsMalformed(name);
    counts.push_back(count.get<int64_t>());
  }
  return counts;
}

DType ParseDType(const std::string& name, const std::string& text) {
  if (const auto dtype = FindDType([&](DType each) { return SpellingOf(each) == text; }))
    return *dtype;
  for (const char* other : {"F8_", "F6_", "F4"}) {
    if (text.starts_with(other)) return DType::kUnknown;
  }
  FailAsMalformed(name);
}

Entry ParseEntry(const std::string& name, const Json& json) try {
  const Dims offsets = Counts(name, json.at("data_offsets"));
  if (offsets.size() != 2) FailAsMalformed(name);
  Entry entry = {name, ParseDType(name, json.at("dtype")), Counts(name, json.at("shape")),
                 offsets[0], offsets[1]};
  if (entry.end < entry.begin) FailAsMalformed(name);
  if (entry.dtype != DType::kUnknown &&
      entry.end - entry.begin != static_cast<int64_t>(StoredBytes(entry.dtype, entry.dims))) {
    Fail("invalid-file", "`%s` is %s, but is given %d bytes", name,
         ToString(TensorType{entry.dtype, entry.dims}), entry.end - entry.begin);
  }
  return entry;
} catch (const Json::exception&) {
  FailAsMalformed(name);
} catch (const Error& error) {
  if (error.diagnostics().front().code == "invalid-shape")
    Fail("invalid-file", "the header's entry `%s` is malformed: %s", name, error.what());
  throw;
}

// With the offset at which it ends.
std::pair<Json, uint64_t> ReadHeader(const InputFile& file) {
  constexpr std::string_view kLfsPointer = "version https://git-lfs";
  const std::string start = file.Start(kLfsPointer.size());
  if (start.empty()) Fail("invalid-file", "it is empty");
  if (start == kLfsPointer)
    Fail("invalid-file", "it is a Git LFS pointer; `git lfs pull` fetches the file itself");
  uint64_t length = 0;
  if (start.size() <= sizeof(length)) Fail("invalid-file", "it is cut short within its header");
  std::memcpy(&length, start.data(), sizeof(length));
  if (length > kMaxHeaderBytes || start[sizeof(length)] != '{')
    Fail("invalid-file", "it is not a safetensors file");
  const uint64_t end = sizeof(length) + length;
  if (end > file.size()) Fail("invalid-file", "it is cut short within its header");
  const std::string text = file.Start(end).erase(0, sizeof(length));
  limits::kSyntaxNesting.Check(JsonDepth(text), "its header nests");
  Json header = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!header.is_object()) Fail("invalid-file", "its header is not valid JSON");
  return {std::move(header), end};
}

// The tensors must cover the rest of the file, with no gap and no overlap.
void CheckLayout(std::vector<Entry>& entries, int64_t size) {
  std::ranges::sort(entries, {}, [](const Entry& e) { return std::pair(e.begin, e.end); });
  int64_t end = 0;
  for (const Entry& entry : entries) {
    if (entry.begin != end)
      Fail("invalid-file", "`%s` starts at byte %d of the data, not %d", entry.name, entry.begin,
           end);
    end = entry.end;
  }
  if (end != size) {
    Fail("invalid-file", "it is %s: its tensors take %d bytes, and there are %d",
         end > size ? "cut short" : "too long", end, size);
  }
}

Safetensors Decode(const InputFile& file, std::map<std::string, StoredTensor>* foreign) {
  const auto [header, data_offset] = ReadHeader(file);
  Safetensors contents;
  std::vector<Entry> entries;
  for (const auto& [name, json] : header.get_ref<const Json::object_t&>()) {
    if (name != kMetadataKey) {
      const Entry& entry = entries.emplace_back(ParseEntry(name, json));
      if (entry.dtype != DType::kUnknown) continue;
      const auto type = json["dtype"].get<std::string>();
      if (foreign == nullptr) Fail("unsupported-dtype", "`%s` is of the type %s", name, type);
      (*foreign)[name] = {entry.dtype, entry.dims, type};
    } else if (!json.is_null()) {
      if (!json.is_object()) FailAsMalformed(name);
      for (const auto& [key, text] : json.get_ref<const Json::object_t&>()) {
        if (!text.is_string()) FailAsMalformed(name);
        contents.metadata[key] = text.get<std::string>();
      }
    }
  }
  CheckLayout(entries, static_cast<int64_t>(file.size() - data_offset));
  for (const auto& [name, dtype, dims, begin, end] : entries) {
    if (dtype == DType::kUnknown) continue;
    Tensor& tensor = contents.tensors[name] = file.ReadTensor(data_offset + begin, dtype, dims);
    if (dtype != kBool) continue;
    for (std::byte& byte : tensor.mutable_bytes()) byte = std::min(byte, std::byte{1});
  }
  return contents;
}

using Stored = std::vector<const std::pair<const std::string, Tensor>*>;

std::string EncodeHeader(const Stored& tensors, const Safetensors& contents) {
  Json header = Json::object();
  if (!contents.metadata.empty()) header[kMetadataKey] = contents.metadata;
  uint64_t offset = 0;
  for (const auto* stored : tensors) {
    const auto& [name, tensor] = *stored;
    if (name == kMetadataKey) Fail("invalid-argument", "a tensor cannot be called `%s`", name);
    if (tensor.dtype() == kString)
      Fail("unsupported-dtype", "`%s` holds strings, which the safetensors format lacks", name);
    Json& entry = header[name];
    entry["dtype"] = SpellingOf(tensor.dtype());
    entry["shape"] = tensor.dims();
    entry["data_offsets"] = std::array{offset, offset + tensor.bytes().size()};
    offset += tensor.bytes().size();
  }
  try {
    const std::string text = header.dump();
    return text + std::string(-text.size() % sizeof(uint64_t), ' ');
  } catch (const Json::type_error&) {
    Fail("invalid-argument", "a name or a text is not UTF-8");
  }
}

}  // namespace

Safetensors ReadSafetensorsOrThrow(const std::filesystem::path& path,
                                   std::map<std::string, StoredTensor>* foreign) {
  const InputFile file(path);
  return WithContext("cannot read `" + path.string() + "`", [&] { return Decode(file, foreign); });
}

absl::StatusOr<Safetensors> ReadSafetensors(const std::filesystem::path& path) {
  return CatchErrors([&] { return ReadSafetensorsOrThrow(path, nullptr); });
}

absl::Status WriteSafetensors(const std::filesystem::path& path, const Safetensors& contents) {
  return CatchErrors([&] {
    RequireOutputName(path, FileFormat::kCheckpoint);
    // With the widest elements first, each is aligned.
    Stored tensors;
    for (const auto& stored : contents.tensors) tensors.push_back(&stored);
    std::ranges::sort(tensors, {}, [](const auto* stored) {
      return std::pair(-SizeOf(stored->second.dtype()), std::string_view(stored->first));
    });
    const std::string header = WithContext("cannot write `" + path.string() + "`",
                                           [&] { return EncodeHeader(tensors, contents); });
    const uint64_t length = header.size();
    OutputFile file(path);
    file.Append(std::as_bytes(std::span(&length, 1)));
    file.Append(std::as_bytes(std::span(header)));
    for (const auto* stored : tensors) file.Append(stored->second.bytes());
    file.Commit();
  });
}

}  // namespace sluice
