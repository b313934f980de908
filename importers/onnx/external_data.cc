#include "importers/onnx/external_data.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "core/diagnostics/error.h"
#include "core/io/model_folder.h"
#include "core/limits.h"

namespace sluice::onnx {
namespace {

namespace fs = std::filesystem;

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

}  // namespace

Tensor ExternalData::Read(const std::map<std::string, std::string>& entries, DType dtype,
                          const Dims& dims) {
  const uint64_t size = StoredBytes(dtype, dims);
  const auto entry = entries.find("location");
  if (entry == entries.end() || entry->second.empty()) {
    Fail("invalid-file", "its data is external, but has no location");
  }
  const std::string& location = entry->second;
  const InputFile& file = Open(location);
  if (constexpr std::string_view kLfs = "version https://git-lfs";
      file.Start(kLfs.size()) == kLfs) {
    throw Error(Diagnostic{.code = "invalid-file",
                           .message = "`" + location + "` is a Git LFS pointer, not the data",
                           .help = "`git lfs pull` fetches the data"});
  }
  const uint64_t offset = Number(entries, "offset", 0);
  // Some writers give a length of zero for "as much as the tensor takes".
  if (const uint64_t length = Number(entries, "length", 0); length != 0 && length != size) {
    Fail("invalid-file", "it takes %d bytes, but its external data has %d", size, length);
  }
  if (offset > file.size() || size > file.size() - offset) {
    Fail("invalid-file", "it takes %d bytes from offset %d of `%s`, which has only %d", size,
         offset, location, file.size());
  }
  const uint64_t shared = size - std::min<uint64_t>(size, unread_);
  unread_ -= size - shared;
  CountUnpacked(shared);
  // A bool may be any byte in a file, but must be 0 or 1 in a tensor.
  return file.ReadTensor(offset, dtype == kBool ? kU8 : dtype, dims).Cast(dtype);
}

void ExternalData::CountUnpacked(uint64_t bytes) {
  limits::kUnpackedBytes.Check(unpacked_ += bytes, "the model's sparse and shared tensors take");
}

const InputFile& ExternalData::Open(const std::string& location) {
  if (file_ && location == location_) return *file_;
  file_ = std::make_unique<InputFile>(Resolve(location));
  location_ = location;
  if (seen_.insert(file_->path()).second) unread_ += file_->size();
  return *file_;
}

fs::path ExternalData::Resolve(const std::string& location) const {
  std::string portable = location;
  std::ranges::replace(portable, '\\', '/');
  const fs::path relative = fs::path(portable).lexically_normal();
  const fs::path path = model_.parent_path() / relative;
  if (relative.is_absolute() || *relative.begin() == ".." || !ModelFolder(model_).Holds(path)) {
    throw Error(Diagnostic{
        .code = kOutsideFolder,
        .message = "its data is in `" + location + "`, which is outside the model's folder",
        .help = "Sluice reads external data only from the model's folder and those inside it"});
  }
  std::error_code error;
  fs::path target = fs::canonical(path, error);
  if (!error) return target;
  throw Error(Diagnostic{.code = "unreadable-file",
                         .message = absl::StrFormat("its data is in `%s`, which cannot be read: %s",
                                                    location, error.message()),
                         .help = "that file must stay beside the model"});
}

}  // namespace sluice::onnx
