#include "importers/tensorflow/checkpoint.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "absl/strings/match.h"
#include "core/io/checksum.h"
#include "core/io/model_folder.h"
#include "core/limits.h"
#include "importers/common/protobuf_parsing.h"
#include "importers/model_format.h"
#include "importers/tensorflow/node_def.h"
#include "importers/tensorflow/sorted_table.h"

namespace sluice::tensorflow {
namespace {

namespace fs = std::filesystem;

bool Exists(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

fs::path IndexOf(const fs::path& prefix) { return prefix.string() + ".index"; }

// An absolute path is often one on the machine that trained the model. This gives the longest end
// of it that is a checkpoint in the folder, or else its last part there.
fs::path MovedInto(const fs::path& folder, const std::string& absolute) {
  for (size_t slash = absolute.find('/'); slash != std::string::npos;
       slash = absolute.find('/', slash + 1)) {
    const fs::path prefix = folder / fs::path(absolute.substr(slash)).relative_path();
    if (Exists(IndexOf(prefix))) return prefix;
  }
  return folder / fs::path(absolute).filename();
}

// The prefix that the folder's file `checkpoint` names.
fs::path LatestIn(const fs::path& folder) {
  const fs::path list = folder / "checkpoint";
  schema::CheckpointState state;
  ParseText(FileContents(list).bytes(), list, "a list of checkpoints", state);
  std::string named = state.model_checkpoint_path();
  if (named.empty()) Fail("invalid-file", "`%s` names no checkpoint", list.string());
  std::ranges::replace(named, '\\', '/');
  const ModelFolder bounds(list);
  const auto is_inside = [&](const fs::path& prefix) { return bounds.Holds(prefix.parent_path()); };
  // A colon follows a Windows drive, or a scheme such as `gs`.
  const bool is_absolute = named.starts_with('/') || absl::StrContains(named, ":/");
  const bool is_here = named.starts_with('/') && Exists(IndexOf(named));
  if (is_here && is_inside(named)) return named;

  const fs::path prefix = is_absolute ? MovedInto(folder, named) : folder / named;
  // A copy of a folder still names the original. An index has the checksums of the tensors.
  const auto is_copy = [&] {
    return Exists(IndexOf(prefix)) &&
           FileContents(IndexOf(prefix)).bytes() == FileContents(IndexOf(named)).bytes();
  };
  if (is_inside(prefix) && (!is_here || is_copy())) return prefix;
  throw Error(Diagnostic{
      .code = kOutsideFolder,
      .message = absl::StrFormat("`%s` names the checkpoint `%s`, which is outside its folder",
                                 list.string(), named),
      .help = "give the prefix of the checkpoint that you mean, in place of the folder"});
}

std::string PrefixInFolder(const fs::path& folder) {
  if (Exists(folder / "variables/variables.index")) return folder / "variables/variables";
  if (Exists(folder / "checkpoint")) return LatestIn(folder);
  std::vector<fs::path> indexes;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
    if (entry.path().extension() == ".index") indexes.push_back(entry.path());
  }
  if (indexes.size() != 1) {
    Fail("unreadable-file", "the folder `%s` has %d checkpoints, and none is named as the latest",
         folder.string(), indexes.size());
  }
  return indexes[0].replace_extension();
}

std::string FindPrefix(fs::path path) {
  std::error_code ignored;
  if (Exists(IndexOf(path))) return path;
  if (path.filename() == "checkpoint" && is_regular_file(path, ignored))
    path = path.has_parent_path() ? path.parent_path() : ".";
  if (is_directory(path, ignored)) path = PrefixInFolder(path);
  const std::string extension = path.extension();
  if (extension == ".index" || extension == ".meta" || extension.starts_with(".data-"))
    return path.replace_extension();
  if (!Exists(IndexOf(path)) && Exists(path)) {
    if (!IsSortedTable(FileContents(path).bytes()))
      Fail("invalid-file", "`%s` is not a TensorFlow checkpoint", path.string());
    throw Error(Diagnostic{.code = "unsupported-format",
                           .message = "`" + path.string() + "` is a V1 checkpoint",
                           .help = "restore it in TensorFlow and save it again, which writes V2"});
  }
  return path;
}

std::map<std::string, std::string> ReadTable(const std::string& path) {
  const FileContents file(path);
  if (file.bytes().starts_with("version https://git-lfs"))
    Fail("invalid-file", "`%s` is a Git LFS pointer, not the checkpoint itself", path);
  return WithContext("`" + path + "` is not a sound checkpoint index",
                     [&] { return ReadSortedTable(file.bytes()); });
}

// Big-endian in as few bytes as hold 7 bits each, with that many leading bits flipped.
void AppendOrdered(int64_t number, std::string& key) {
  const auto bits = static_cast<uint64_t>(number);
  const int length = (static_cast<int>(std::bit_width(number < 0 ? ~bits : bits)) / 7) + 1;
  const uint64_t flipped = bits ^ (((uint64_t{1} << length) - 1) << (7 * length));
  for (int byte = length; byte-- > 0;) key += static_cast<char>(flipped >> (8 * byte));
}

// The slice must lie inside a tensor, which bounds its numbers.
std::string KeyOfPart(const std::string& name, const TensorSlice& slice) {
  std::string key(1, '\0');
  for (const char letter : name) {
    key += letter;
    if (letter == '\0' || letter == '\xff') key += static_cast<char>(~letter);
  }
  key += {'\0', '\1', static_cast<char>(slice.starts.empty() ? 0 : 1)};
  if (!slice.starts.empty()) key += static_cast<char>(slice.starts.size());
  for (size_t axis = 0; axis < slice.starts.size(); ++axis) {
    AppendOrdered(slice.starts[axis], key);
    AppendOrdered(slice.lengths[axis], key);
  }
  return key;
}

// Calls `visit` with the offset of each innermost run in the whole and in the part, and its length.
template <typename Visit>
void ForEachRun(const TensorSlice& slice, const Dims& whole, const Visit& visit) {
  const Dims sizes = slice.SizesIn(whole);
  const Dims strides = RowMajorStrides(whole);
  const int64_t run = sizes.empty() ? 1 : sizes.back();
  for (int64_t inside = 0, count = ElementCount(sizes); inside < count; inside += run) {
    int64_t outside = 0;
    for (int64_t rest = inside, axis = std::ssize(sizes); axis-- > 0; rest /= sizes[axis])
      outside += (slice.starts[axis] + (rest % sizes[axis])) * strides[axis];
    visit(outside, inside, run);
  }
}

schema::CheckpointEntry ParseEntry(const std::string& bytes, const std::string& prefix) {
  schema::CheckpointEntry entry;
  if (!ParseBinary(bytes, prefix, entry))
    Fail("invalid-file", "`%s.index` has an entry that cannot be decoded", prefix);
  return entry;
}

// What the checksum of stored strings covers: their lengths as 32 bits each, and all that follows.
std::string WithFixedLengths(const Tensor& strings, std::string_view stored) {
  std::string covered;
  size_t rest = sizeof(uint32_t);
  for (const std::string& text : strings.strings()) {
    const auto length = static_cast<uint32_t>(text.size());
    covered.append(reinterpret_cast<const char*>(&length), sizeof(length));
    rest += text.size();
  }
  return covered.append(stored.substr(stored.size() - rest));
}

}  // namespace

Dims TensorSlice::SizesIn(const Dims& whole) const {
  Dims sizes = lengths;
  bool fits = sizes.size() == whole.size();
  for (size_t axis = 0; fits && axis < sizes.size(); ++axis) {
    if (sizes[axis] == -1) sizes[axis] = whole[axis];
    fits = starts[axis] >= 0 && sizes[axis] >= 0 && sizes[axis] <= whole[axis] - starts[axis];
  }
  if (!fits) {
    Fail("invalid-file", "a part of %s at %s does not lie in a tensor of %s", ToString(lengths),
         ToString(starts), ToString(whole));
  }
  return sizes;
}

Tensor TensorSlice::CutFrom(const Tensor& whole) const {
  Tensor part = Tensor::Uninitialized(whole.dtype(), SizesIn(whole.dims()));
  const int64_t width = SizeOf(whole.dtype());
  ForEachRun(*this, whole.dims(), [&](int64_t outside, int64_t inside, int64_t count) {
    std::memcpy(&part.mutable_bytes()[inside * width], &whole.bytes()[outside * width],
                count * width);
  });
  return part;
}

Checkpoint::Checkpoint(const fs::path& path)
    : prefix_(FindPrefix(path)), index_(ReadTable(prefix_ + ".index")) {
  schema::CheckpointHeader header;
  if (!index_.contains("") || !ParseBinary(index_.at(""), prefix_, header))
    Fail("invalid-file", "`%s.index` has no sound header", prefix_);
  if (header.endianness() != 0)
    Fail("unsupported-format", "the checkpoint `%s` is big-endian", prefix_);
  shard_count_ = header.num_shards();
  for (const auto& [key, bytes] : index_) {
    if (key.empty() || key[0] == '\0') continue;
    const schema::CheckpointEntry entry = ParseEntry(bytes, prefix_);
    entries_[key] = {ReadType(entry.dtype()), ReadShape(entry.shape()).sizes()};
  }
}

Tensor Checkpoint::Read(const std::string& key) {
  const auto& [type, sizes] = entries_.at(key);
  const schema::CheckpointEntry entry = ParseEntry(index_.at(key), prefix_);
  if (entry.slices().empty()) return ReadPart(key, key, type.dtype, sizes);
  StoredBytes(type.dtype, sizes);

  std::vector<std::pair<TensorSlice, Tensor>> parts;
  int64_t total = 0;
  for (const auto& box : entry.slices()) {
    TensorSlice slice;
    for (const auto& extent : box.extent()) {
      slice.starts.push_back(extent.start());
      slice.lengths.push_back(extent.has_length_case() != 0 ? extent.length() : -1);
    }
    const Dims part_sizes = slice.SizesIn(sizes);
    total += ElementCount(part_sizes);
    if (total > ElementCount(sizes))
      Fail("invalid-file", "the parts of `%s` in the checkpoint `%s` overlap", key, prefix_);
    parts.emplace_back(slice, ReadPart(KeyOfPart(key, slice), key, type.dtype, part_sizes));
  }
  const auto fail = [&] {
    Fail("invalid-file", "the parts of `%s` in the checkpoint `%s` do not cover it", key, prefix_);
  };
  if (total < ElementCount(sizes)) fail();
  Tensor whole = Tensor::Uninitialized(type.dtype, sizes);
  std::vector<bool> is_covered(whole.size());
  const int64_t width = SizeOf(type.dtype);
  for (const auto& [slice, part] : parts) {
    ForEachRun(slice, sizes, [&](int64_t outside, int64_t inside, int64_t count) {
      std::memcpy(&whole.mutable_bytes()[outside * width], &part.bytes()[inside * width],
                  count * width);
      std::fill_n(is_covered.begin() + outside, count, true);
    });
  }
  if (std::ranges::count(is_covered, false) > 0) fail();
  return whole;
}

Tensor Checkpoint::ReadPart(const std::string& key, const std::string& name, DType dtype,
                            const Dims& sizes) {
  if (!index_.contains(key))
    Fail("invalid-file", "the checkpoint `%s` lacks a part of `%s`", prefix_, name);
  const schema::CheckpointEntry entry = ParseEntry(index_.at(key), prefix_);
  const std::string path =
      absl::StrFormat("%s.data-%05d-of-%05d", prefix_, entry.shard_id(), shard_count_);
  const bool is_new = !seen_shards_.contains(entry.shard_id());
  if (is_new) ModelFolder(prefix_ + ".index").Require(path);
  if (!shard_ || shard_->path() != path) shard_ = std::make_unique<InputFile>(path);
  const auto shard_size = static_cast<int64_t>(shard_->size());
  if (seen_shards_.insert(entry.shard_id()).second) unread_ += shard_size;
  if (constexpr std::string_view kLfs = "version https://git-lfs";
      shard_->Start(kLfs.size()) == kLfs)
    Fail("invalid-file", "`%s` is a Git LFS pointer, not the checkpoint itself", path);
  if (entry.offset() < 0 || entry.size() < 0 || entry.size() > shard_size - entry.offset())
    Fail("invalid-file", "`%s` is cut short: it ends before `%s` does", path, name);
  unread_ -= entry.size();
  if (unread_ < 0)
    limits::kUnpackedBytes.Check(-unread_, "the tensors that share bytes of `" + path + "` take");
  const auto verify = [&](std::string_view bytes) {
    if (MaskedCrc32c(bytes) != entry.crc32c())
      Fail("invalid-file", "`%s` is damaged: the checksum of `%s` is wrong", path, name);
  };
  if (dtype == kString) {
    StringBytes(ElementCount(sizes), entry.size());
    std::string bytes(entry.size(), '\0');
    shard_->Read(entry.offset(), std::as_writable_bytes(std::span(bytes)));
    const Tensor strings = WithContext("`" + name + "` in `" + path + "` is damaged", [&] {
      return UnpackStrings(sizes, bytes, sizeof(uint32_t));
    });
    verify(WithFixedLengths(strings, bytes));
    return strings;
  }
  if (std::cmp_not_equal(entry.size(), StoredBytes(dtype, sizes))) {
    Fail("invalid-file", "%s takes %d bytes, but the file has %d",
         ToString(TensorType{dtype, sizes}), StoredBytes(dtype, sizes), entry.size());
  }
  // A bool may be any byte in a file, but must be 0 or 1 in a tensor.
  const Tensor stored = shard_->ReadTensor(entry.offset(), dtype == kBool ? kU8 : dtype, sizes);
  verify({reinterpret_cast<const char*>(stored.bytes().data()), stored.bytes().size()});
  return stored.Cast(dtype);
}

}  // namespace sluice::tensorflow
