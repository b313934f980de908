// An .npz file is a zip archive with a member "NAME.npy" for each array.

#include <zip.h>

#include <array>
#include <fstream>
#include <memory>
#include <set>

#include "core/io/file_names.h"
#include "core/io/files.h"
#include "core/io/npy.h"
#include "core/io/output_file.h"
#include "core/limits.h"

namespace sluice {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kSuffix = ".npy";
// No deflate stream expands by more.
constexpr uint64_t kMaxDeflateRatio = 1032;
// Stands for the time of writing, so that equal results give equal files: 2 January 1980.
constexpr time_t kMemberTime = 315662400;
// libzip writes nothing for an archive without members; this is the record that ends one.
constexpr std::array<char, 22> kEmptyArchive = {'P', 'K', 5, 6};

template <typename T, auto Release>
using Owned = std::unique_ptr<T, decltype([](T* object) { Release(object); })>;
using Archive = Owned<zip_t, zip_discard>;
using Member = Owned<zip_file_t, zip_fclose>;
using ZipSource = Owned<zip_source_t, zip_source_free>;

[[noreturn]] void FailNotAnArchive(const fs::path& path) {
  std::string start(6, '\0');
  std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  if (start.ends_with("NUMPY")) Fail("invalid-file", "it is one .npy array, not an .npz archive");
  if (start.starts_with("PK")) Fail("invalid-file", "the archive is cut short or damaged");
  Fail("invalid-file", "it is not an .npz archive");
}

Archive OpenArchive(const fs::path& path) {
  int code = ZIP_ER_OK;
  Archive archive(zip_open(path.c_str(), ZIP_RDONLY, &code));
  if (code == ZIP_ER_OPEN) Fail("unreadable-file", "%s", std::generic_category().message(errno));
  if (!archive) FailNotAnArchive(path);
  return archive;
}

Tensor ReadMember(zip_t* archive, const zip_stat_t& entry, uint64_t archive_size) {
  if (entry.comp_method != ZIP_CM_STORE && entry.comp_method != ZIP_CM_DEFLATE) {
    Fail("invalid-file", "it is compressed by a method that NumPy does not use");
  }
  const uint64_t ratio = entry.comp_method == ZIP_CM_STORE ? 1 : kMaxDeflateRatio;
  if (entry.comp_size > archive_size || entry.size > entry.comp_size * ratio) {
    Fail("invalid-file", "it claims %d bytes, which the archive cannot hold", entry.size);
  }
  const Member member(zip_fopen_index(archive, entry.index, 0));
  if (!member) Fail("invalid-file", "it cannot be opened (%s)", zip_strerror(archive));

  const auto read_some = [&](std::span<std::byte> bytes) {
    const int64_t count = zip_fread(member.get(), bytes.data(), bytes.size());
    if (count < 0) Fail("invalid-file", "it is damaged (%s)", zip_file_strerror(member.get()));
    return count;
  };
  const auto read = [&](std::span<std::byte> bytes) {
    while (!bytes.empty()) {
      const int64_t count = read_some(bytes);
      if (count == 0) Fail("invalid-file", "it is cut short");
      bytes = bytes.subspan(count);
    }
  };
  Tensor tensor = DecodeNpy(read, entry.size);
  // libzip compares the checksum only on reaching the end.
  std::array<std::byte, 1> beyond;
  if (read_some(beyond) != 0) Fail("invalid-file", "it is longer than the archive says");
  return tensor;
}

// Members may overlap, so each can be as large as the whole file allows.
std::vector<zip_stat_t> ListMembers(zip_t* archive, const fs::path& path, uint64_t archive_size) {
  std::vector<zip_stat_t> entries(zip_get_num_entries(archive, 0));
  uint64_t compressed = 0;
  uint64_t stored = 0;
  for (size_t i = 0; i < entries.size(); ++i) {
    if (zip_stat_index(archive, i, 0, &entries[i]) != 0) FailNotAnArchive(path);
    uint64_t& total = entries[i].comp_method == ZIP_CM_STORE ? stored : compressed;
    total = SaturatingSum(total, entries[i].size);
  }
  const uint64_t shared = stored - std::min(stored, archive_size);
  limits::kUnpackedBytes.Check(SaturatingSum(compressed, shared), "its arrays unpack to");
  return entries;
}

std::vector<NamedTensor> ReadArchive(const fs::path& path) {
  const uint64_t size = SizeOfFile(path);
  if (size == 0) Fail("invalid-file", "it is empty");
  const Archive archive = OpenArchive(path);
  std::vector<NamedTensor> tensors;
  for (const zip_stat_t& entry : ListMembers(archive.get(), path, size)) {
    std::string name = entry.name;
    // Archivers add these when someone packs a folder of arrays by hand.
    if (name.ends_with('/') || name.starts_with("__MACOSX/") || name.ends_with(".DS_Store")) {
      continue;
    }
    Tensor tensor = WithContext("member `" + name + "`",
                                [&] { return ReadMember(archive.get(), entry, size); });
    if (name.ends_with(kSuffix)) name.resize(name.size() - kSuffix.size());
    tensors.push_back({std::move(name), std::move(tensor)});
  }
  return tensors;
}

void RequireDistinctNames(absl::Span<const NamedTensor> tensors) {
  std::set<std::string_view> names;
  for (const auto& [name, tensor] : tensors) {
    if (!names.insert(name).second) Fail("duplicate-name", "two arrays are called `%s`", name);
  }
}

zip_buffer_fragment_t Fragment(std::span<const std::byte> bytes) {
  return {reinterpret_cast<uint8_t*>(const_cast<std::byte*>(bytes.data())), bytes.size()};
}

// libzip reads the array when the archive is closed. Members are stored as they are,
// since floats hardly compress.
bool AddMember(zip_t* archive, const std::string& stem, const EncodedNpy& array) {
  const std::array parts = {Fragment(std::as_bytes(std::span(array.prefix))),
                            Fragment(array.elements.bytes())};
  zip_source_t* source = zip_source_buffer_fragment(archive, parts.data(), parts.size(), 0);
  if (source == nullptr) return false;
  const std::string name = stem + std::string(kSuffix);
  const int64_t index = zip_file_add(archive, name.c_str(), source, ZIP_FL_ENC_GUESS);
  if (index < 0) zip_source_free(source);
  return index >= 0 && zip_set_file_compression(archive, index, ZIP_CM_STORE, 0) == 0 &&
         zip_file_set_mtime(archive, index, kMemberTime, 0) == 0;
}

// The archive is made in memory, as libzip cannot write to a pipe or a device.
ZipSource Pack(absl::Span<const NamedTensor> tensors) {
  std::vector<EncodedNpy> arrays;
  for (const NamedTensor& array : tensors)
    arrays.push_back(
        WithContext("in `" + array.name + "`", [&] { return EncodeNpy(array.tensor); }));
  ZipSource memory(zip_source_buffer_create(nullptr, 0, 0, nullptr));
  if (!memory) throw std::bad_alloc();
  Archive archive(zip_open_from_source(memory.get(), ZIP_TRUNCATE, nullptr));
  if (!archive) throw std::bad_alloc();
  zip_source_keep(memory.get());  // The archive has taken the first reference.

  auto encoded = arrays.begin();
  const bool added = std::ranges::all_of(tensors, [&](const NamedTensor& array) {
    return AddMember(archive.get(), array.name, *encoded++);
  });
  if (!added || zip_close(archive.get()) != 0) {
    Fail("unwritable-file", "%s", zip_strerror(archive.get()));
  }
  std::ignore = archive.release();  // Closing has freed it.
  return memory;
}

void Copy(zip_source_t* source, OutputFile& file) {
  if (zip_source_open(source) != 0) throw std::bad_alloc();
  std::vector<std::byte> chunk(size_t{1} << 20U);
  while (const int64_t count = zip_source_read(source, chunk.data(), chunk.size())) {
    if (count < 0) Fail("internal", "an archive in memory cannot be read");
    file.Append(std::span(chunk).first(count));
  }
}

}  // namespace

absl::StatusOr<std::vector<NamedTensor>> ReadNpz(const fs::path& path) {
  return CatchErrors([&] {
    return WithContext("cannot read `" + path.string() + "`", [&] {
      std::vector<NamedTensor> tensors = ReadArchive(path);
      RequireDistinctNames(tensors);
      return tensors;
    });
  });
}

absl::Status WriteNpz(const fs::path& path, absl::Span<const NamedTensor> tensors) {
  return CatchErrors([&] {
    RequireOutputName(path, FileFormat::kNpz);
    if (tensors.empty()) return WriteFile(path, {kEmptyArchive.data(), kEmptyArchive.size()});
    const ZipSource archive = WithContext("cannot write `" + path.string() + "`", [&] {
      RequireDistinctNames(tensors);
      return Pack(tensors);
    });
    OutputFile file(path);
    Copy(archive.get(), file);
    file.Commit();
    return absl::OkStatus();
  });
}

}  // namespace sluice
