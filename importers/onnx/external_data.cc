#include "importers/onnx/external_data.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "core/error.h"

namespace sluice::onnx {
namespace {

namespace fs = std::filesystem;

bool IsWithin(const fs::path& path, const fs::path& folder) {
  return !folder.empty() && std::ranges::mismatch(folder, path).in1 == folder.end();
}

uint64_t Number(const std::map<std::string, std::string>& entries, const std::string& key,
                uint64_t fallback) {
  const auto entry = entries.find(key);
  if (entry == entries.end()) return fallback;
  uint64_t number = 0;
  if (!absl::SimpleAtoi(entry->second, &number)) {
    Fail("invalid-file", "the %s of its data, `%s`, is not a number of bytes", key, entry->second);
  }
  return number;
}

[[noreturn]] void FailAsOutside(const std::string& location) {
  throw Error(Diagnostic{
      .code = "invalid-file",
      .message = "its data is in `" + location + "`, which is outside the model's folder",
      .help = "Sluice reads external data only from the model's folder and those inside it"});
}

}  // namespace

std::string_view ExternalData::Read(const std::map<std::string, std::string>& entries,
                                    size_t size) {
  const auto entry = entries.find("location");
  if (entry == entries.end() || entry->second.empty()) {
    Fail("invalid-file", "its data is external, but has no location");
  }
  const std::string& location = entry->second;
  std::unique_ptr<MappedFile>& file = files_[location];
  if (!file) file = std::make_unique<MappedFile>(Resolve(location));

  const std::string_view bytes = file->bytes();
  if (bytes.starts_with("version https://git-lfs")) {
    throw Error(Diagnostic{.code = "invalid-file",
                           .message = "`" + location + "` is a Git LFS pointer, not the data",
                           .help = "`git lfs pull` fetches the data"});
  }
  const uint64_t offset = Number(entries, "offset", 0);
  // Some writers give a length of zero for "as much as the tensor takes".
  if (const uint64_t length = Number(entries, "length", 0); length != 0 && length != size) {
    Fail("invalid-file", "it takes %d bytes, but its external data has %d", size, length);
  }
  if (offset > bytes.size() || size > bytes.size() - offset) {
    Fail("invalid-file", "it takes %d bytes from offset %d of `%s`, which has only %d", size,
         offset, location, bytes.size());
  }
  return bytes.substr(offset, size);
}

fs::path ExternalData::Resolve(const std::string& location) const {
  std::string portable = location;
  std::ranges::replace(portable, '\\', '/');
  const fs::path relative = fs::path(portable).lexically_normal();
  if (relative.is_absolute() || IsWithin(relative, "..") ||
      location.find('\0') != std::string::npos) {
    FailAsOutside(location);
  }
  std::error_code error;
  const fs::path folder = fs::canonical(fs::absolute(model_, error).parent_path(), error);
  const fs::path target = fs::canonical(folder / relative, error);
  if (error) {
    throw Error(
        Diagnostic{.code = "unreadable-file",
                   .message = absl::StrFormat("its data is in `%s`, which cannot be read: %s",
                                              location, error.message()),
                   .help = "that file must stay beside the model"});
  }
  // Download caches link both a model and its data into one folder of blobs.
  if (!IsWithin(target, folder) &&
      target.parent_path() != fs::canonical(model_, error).parent_path()) {
    FailAsOutside(location);
  }
  return target;
}

}  // namespace sluice::onnx
