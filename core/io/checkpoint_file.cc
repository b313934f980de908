#include "core/io/checkpoint_file.h"

#include <charconv>
#include <fstream>
#include <nlohmann/json.hpp>
#include <optional>
#include <utility>

#include "absl/strings/str_join.h"
#include "core/diagnostics/error.h"
#include "core/io/checksum.h"
#include "core/io/input_file.h"
#include "core/io/json_text.h"
#include "core/io/output_file.h"
#include "core/io/safetensors_entries.h"
#include "core/limits.h"

namespace sluice {
namespace {

constexpr const char* kVersionKey = "sluice.version";
constexpr int64_t kVersion = 1;
constexpr const char* kChecksumPrefix = "sluice.check:";
constexpr std::string_view kFilePrefix = "checkpoint-";
constexpr std::string_view kFileSuffix = ".safetensors";

// With the type and the sizes in it, damage to the header shows too.
std::string ChecksumOf(const Tensor& tensor) {
  return absl::StrFormat("%s[%s] %08x", ToString(tensor.dtype()), absl::StrJoin(tensor.dims(), ","),
                         Crc32c(tensor.bytes()));
}

std::optional<int64_t> ParseCount(std::string_view digits) {
  int64_t count = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), count);
  if (error != std::errc() || end != digits.end() || count < 0) return std::nullopt;
  return count;
}

[[noreturn]] void FailAsDamaged(const std::filesystem::path& path, const std::string& reason) {
  Fail("invalid-file", "the checkpoint `%s` is damaged: %s", path.string(), reason);
}

void Verify(const std::filesystem::path& path, const Safetensors& file) {
  const auto stated = file.metadata.find(kVersionKey);
  const int64_t version =
      stated != file.metadata.end() ? ParseCount(stated->second).value_or(0) : 0;
  if (version == 0) FailAsDamaged(path, "it has no version");
  if (version > kVersion) {
    Fail("unsupported-format",
         "the checkpoint `%s` is of version %d, and this Sluice reads up to %d", path.string(),
         version, kVersion);
  }
  for (const auto& [name, tensor] : file.tensors) {
    const auto checksum = file.metadata.find(kChecksumPrefix + name);
    if (checksum == file.metadata.end() || checksum->second != ChecksumOf(tensor))
      FailAsDamaged(path, "`" + name + "` does not match its checksum");
  }
}

CheckpointFile ReadOne(const std::filesystem::path& path) {
  CheckpointFile checkpoint = {path};
  Safetensors file = ReadSafetensorsOrThrow(path, &checkpoint.foreign);
  const auto is_own = [](const auto& entry) { return entry.first.starts_with("sluice."); };
  if (std::ranges::any_of(file.metadata, is_own)) {
    Verify(path, file);
    if (!checkpoint.foreign.empty()) FailAsDamaged(path, "it has a type that Sluice never writes");
  }
  checkpoint.entries = std::move(file.tensors);
  return checkpoint;
}

// From each key to the name of its file.
std::map<std::string, std::string> ShardsIn(const std::filesystem::path& index) {
  const FileContents contents(index);
  try {
    limits::kSyntaxNesting.Check(JsonDepth(contents.bytes()), "the index of shards nests");
    return nlohmann::json::parse(contents.bytes()).at("weight_map");
  } catch (const nlohmann::json::exception&) {
    Fail("invalid-file",
         "`%s` is not an index of shards: JSON in UTF-8, with a `weight_map` from keys to files",
         index.string());
  }
}

CheckpointFile ReadShards(const std::filesystem::path& index) {
  CheckpointFile whole = {index};
  std::map<std::string, CheckpointFile> shards;
  for (const auto& [key, name] : ShardsIn(index)) {
    if (name.find('/') != std::string::npos)
      Fail("invalid-file", "the shard `%s` is not in the folder of `%s`", name, index.string());
    if (!shards.contains(name)) shards.emplace(name, ReadOne(index.parent_path() / name));
    CheckpointFile& shard = shards.at(name);
    if (!whole.entries.insert(shard.entries.extract(key)).inserted &&
        !whole.foreign.insert(shard.foreign.extract(key)).inserted)
      Fail("invalid-file", "`%s` lacks `%s`, which `%s` says is there", shard.path.string(), key,
           index.string());
  }
  return whole;
}

// The file that holds or lists a folder's weights, as Hugging Face names it. Empty if there is
// none.
std::filesystem::path ModelIn(const std::filesystem::path& folder) {
  for (const char* name : {"model.safetensors", "model.safetensors.index.json"}) {
    if (std::error_code ignored; exists(folder / name, ignored)) return folder / name;
  }
  return {};
}

bool IsIndex(const std::filesystem::path& path) {
  return path.string().ends_with(".safetensors.index.json");
}

CheckpointFile ReadNewest(const std::filesystem::path& folder,
                          const std::function<void(const Diagnostic&)>& warn) {
  std::map<int64_t, std::filesystem::path> paths = CheckpointsIn(folder);
  if (paths.empty()) {
    Fail("unreadable-file", "the folder `%s` has no file named `%sSTEP%s`", folder.string(),
         kFilePrefix, kFileSuffix);
  }
  std::vector<Diagnostic> damage;
  while (!paths.empty()) {
    const std::filesystem::path newest = paths.extract(std::prev(paths.end())).mapped();
    CheckpointFile file;
    try {
      file = ReadOne(newest);
    } catch (const Error& error) {
      if (error.diagnostics().front().code != "invalid-file") throw;
      damage.push_back(error.diagnostics().front());
      continue;
    }
    if (damage.empty()) return file;
    Diagnostic warning = {.code = "damaged-checkpoint",
                          .message = damage[0].message,
                          .help = "the newest that is whole is `" + file.path.string() + "`",
                          .severity = Severity::kWarning};
    for (size_t i = 1; i < damage.size(); ++i) warning.notes.push_back(damage[i].message);
    warn(warning);
    return file;
  }
  damage.back().help = "the folder has no whole checkpoint; to start again, remove these files";
  throw Error(damage);
}

}  // namespace

void WriteCheckpointFile(const std::filesystem::path& path, CheckpointEntries entries) {
  Safetensors file = {.tensors = std::move(entries),
                      .metadata = {{kVersionKey, std::to_string(kVersion)}}};
  for (const auto& [name, tensor] : file.tensors)
    file.metadata[kChecksumPrefix + name] = ChecksumOf(tensor);
  Require(WriteSafetensors(path, file));
}

CheckpointFile ReadCheckpointFile(const std::filesystem::path& path,
                                  const std::function<void(const Diagnostic&)>& warn) {
  std::error_code ignored;
  if (!is_directory(path, ignored)) return IsIndex(path) ? ReadShards(path) : ReadOne(path);
  if (CheckpointsIn(path).empty() && is_regular_file(ModelIn(path), ignored))
    return ReadCheckpointFile(ModelIn(path), warn);
  // A trainer may remove a file between the listing and the reading, but only after adding one.
  for (auto listed = CheckpointsIn(path);;) {
    try {
      return ReadNewest(path, warn);
    } catch (const Error&) {
      if (const auto before = std::exchange(listed, CheckpointsIn(path)); before == listed) throw;
    }
  }
}

bool IsSafetensorsCheckpoint(const std::filesystem::path& path) {
  std::error_code ignored;
  if (is_directory(path, ignored)) return !CheckpointsIn(path).empty() || !ModelIn(path).empty();
  if (path.extension() == kFileSuffix || IsIndex(path)) return true;
  if (!is_regular_file(path, ignored)) return false;
  std::array<char, 10> start = {};
  std::ifstream(path, std::ios::binary).read(start.data(), start.size());
  // The upper half of the header's length, and the header's first two bytes.
  return std::string_view(start.data(), start.size()).ends_with(std::string_view("\0\0\0\0{\"", 6));
}

std::filesystem::path CheckpointPath(const std::filesystem::path& folder, int64_t step) {
  return folder / absl::StrFormat("%s%08d%s", kFilePrefix, step, kFileSuffix);
}

std::map<int64_t, std::filesystem::path> CheckpointsIn(const std::filesystem::path& folder) {
  std::map<int64_t, std::filesystem::path> paths;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; entry != end;
       entry.increment(error)) {
    const std::string stem = entry->path().stem();
    if (!stem.starts_with(kFilePrefix) || entry->path().extension() != kFileSuffix) continue;
    if (const auto step = ParseCount(std::string_view(stem).substr(kFilePrefix.size())))
      paths[*step] = entry->path();
  }
  if (error && error != std::errc::no_such_file_or_directory)
    Fail("unreadable-file", "cannot list `%s`: %s", folder.string(), error.message());
  return paths;
}

std::filesystem::path AddCheckpoint(const std::filesystem::path& folder, int64_t step, int64_t keep,
                                    CheckpointEntries entries) {
  if (step < 0) Fail("invalid-argument", "a checkpoint's step cannot be %d", step);
  if (keep < 1) Fail("invalid-argument", "at least 1 checkpoint must be kept, not %d", keep);
  CreateFolder(folder);
  std::filesystem::path path = CheckpointPath(folder, step);
  WriteCheckpointFile(path, std::move(entries));
  std::map<int64_t, std::filesystem::path> paths = CheckpointsIn(folder);
  paths.erase(paths.lower_bound(step), paths.end());
  for (std::error_code ignored; std::ssize(paths) >= keep; paths.erase(paths.begin()))
    remove(paths.begin()->second, ignored);
  return path;
}

}  // namespace sluice
