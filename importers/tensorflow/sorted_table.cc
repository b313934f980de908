// A table is blocks of rows, then a footer with the place of the block that lists the others. A
// place is an offset and a size. A block is followed by its kind of compression and a checksum.

#include "importers/tensorflow/sorted_table.h"

#include <snappy.h>

#include <cstring>

#include "absl/functional/function_ref.h"
#include "core/diagnostics/error.h"
#include "core/io/checksum.h"
#include "core/io/wire_format.h"
#include "core/limits.h"
#include "importers/model_format.h"

namespace sluice::tensorflow {
namespace {

constexpr size_t kFooterBytes = 48;
constexpr size_t kTrailerBytes = 5;
constexpr char kUncompressed = 0;
constexpr char kSnappy = 1;
// What a row takes in memory beside its text.
constexpr uint64_t kRowOverhead = 96;

void Require(bool holds, const char* otherwise) {
  if (!holds) Fail("invalid-file", "%s", otherwise);
}

uint32_t WordAt(std::string_view bytes, size_t offset) {
  uint32_t word = 0;
  std::memcpy(&word, &bytes[offset], sizeof word);
  return word;
}

class TableReader {
 public:
  explicit TableReader(std::string_view file) : file_(file) {}

  std::map<std::string, std::string> Read() {
    Require(file_.size() >= kFooterBytes && IsSortedTable(file_),
            "it is cut short, or of another kind");
    WireReader footer(file_.substr(file_.size() - kFooterBytes));
    footer.ReadVarint();  // The place of the filters, of which there are none.
    footer.ReadVarint();
    std::map<std::string, std::string> rows;
    ForEachRow(BlockAt(footer), [&](const std::string&, std::string_view value) {
      WireReader place(value);
      ForEachRow(BlockAt(place),
                 [&](const std::string& key, std::string_view entry) { rows[key] = entry; });
    });
    return rows;
  }

 private:
  std::string BlockAt(WireReader& place) {
    const uint64_t offset = place.ReadVarint();
    const uint64_t size = place.ReadVarint();
    Require(place.state() == WireReader::State::kSound &&
                SaturatingSum(SaturatingSum(offset, size), kTrailerBytes) <= file_.size(),
            "a block lies beyond its end");
    Count(size);
    const std::string_view stored = file_.substr(offset, size);
    Require(MaskedCrc32c(file_.substr(offset, size + 1)) == WordAt(file_, offset + size + 1),
            "the checksum of a block is wrong");
    const char compression = file_[offset + size];
    if (compression == kUncompressed) return std::string(stored);

    size_t unpacked = 0;
    Require(compression == kSnappy &&
                snappy::GetUncompressedLength(stored.data(), stored.size(), &unpacked),
            "a block is compressed by an unknown method");
    Count(unpacked);
    std::string block;
    Require(snappy::Uncompress(stored.data(), stored.size(), &block),
            "a compressed block is damaged");
    return block;
  }

  // A row is how much of the last key it shares, the sizes of the rest and of its value, and then
  // those two. After the rows come offsets for searching, and their number.
  void ForEachRow(std::string_view block,
                  absl::FunctionRef<void(const std::string&, std::string_view)> visit) {
    Require(block.size() >= sizeof(uint32_t), "a block is too short");
    const uint64_t offsets = WordAt(block, block.size() - sizeof(uint32_t));
    const uint64_t tail = (offsets + 1) * sizeof(uint32_t);
    Require(tail <= block.size(), "a block is too short");
    std::string key;
    for (WireReader rows(block.substr(0, block.size() - tail)); !rows.at_end();) {
      const uint64_t shared = rows.ReadVarint();
      const uint64_t own = rows.ReadVarint();
      const uint64_t value_size = rows.ReadVarint();
      Require(shared <= key.size(), "a key is damaged");
      key.resize(shared);
      key += rows.Take(own);
      const std::string_view value = rows.Take(value_size);
      Require(rows.state() == WireReader::State::kSound, "a row runs past its block");
      Count(shared + kRowOverhead);
      visit(key, value);
    }
  }

  void Count(uint64_t bytes) { limits::kIndexBytes.Check(unpacked_ += bytes, "it unpacks to"); }

  std::string_view file_;
  uint64_t unpacked_ = 0;
};

}  // namespace

std::map<std::string, std::string> ReadSortedTable(std::string_view file) {
  return TableReader(file).Read();
}

}  // namespace sluice::tensorflow
