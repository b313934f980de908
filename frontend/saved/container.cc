#include "frontend/saved/container.h"

#include <array>
#include <bit>

#include "core/diagnostics/error.h"
#include "core/io/checksum.h"
#include "core/io/output_file.h"
#include "core/io/wire_format.h"
#include "core/limits.h"
#include "frontend/saved/graph_file.h"

namespace sluice::saved {
namespace {

constexpr std::array<char, 8> kMagic = {'\x89', 'S', 'L', 'U', 'I', 'C', 'E', '\n'};
constexpr uint32_t kVersion = 1;
constexpr uint64_t kAlignment = 64;
constexpr uint64_t kMaxDescription = limits::kMessageBytes.most;
constexpr std::string_view kUnparsable = "its description cannot be parsed";

// Every version starts with the first two fields.
struct Header {
  std::array<char, 8> magic = kMagic;
  uint32_t version = kVersion;
  uint32_t description_crc32c = 0;
  uint64_t description_size = 0;
  uint64_t file_size = 0;
};
static_assert(sizeof(Header) == 32 && std::endian::native == std::endian::little);

uint64_t Aligned(uint64_t offset) { return (offset + kAlignment - 1) / kAlignment * kAlignment; }

bool IsNode(const WireField& field) {
  return field.number == schema::Graph::kNodesFieldNumber && field.is_delimited;
}

void CheckSavable(uint64_t nodes, uint64_t description_size) {
  limits::kNodes.Check(nodes, "the graph cannot be saved, as it has");
  if (description_size > kMaxDescription)
    Fail("unwritable-file", "the graph cannot be saved: apart from its weights, it may take 2 GiB");
}

}  // namespace

bool IsGraphFile(std::string_view bytes) {
  return bytes.starts_with({kMagic.data(), kMagic.size() - 1});
}

uint32_t ContainerWriter::AddNode(const schema::Node& node) {
  CheckSavable(node_count_ + 1, encoded_nodes_.size() + node.ByteSizeLong());
  AppendDelimitedField(schema::Graph::kNodesFieldNumber, node.SerializeAsString(), encoded_nodes_);
  return node_count_++;
}

uint32_t ContainerWriter::AddBlock(const Tensor& tensor) {
  const std::span<const std::byte> bytes = tensor.bytes();
  const auto [entry, is_new] = numbers_.try_emplace({bytes.data(), bytes.size()}, blocks_.size());
  if (!is_new) return entry->second;
  blocks_.push_back(tensor);
  schema::Block& block = *description_.add_blocks();
  block.set_offset(Aligned(end_));
  block.set_size(bytes.size());
  block.set_crc32c(Crc32c(bytes));
  end_ = block.offset() + block.size();
  return entry->second;
}

void ContainerWriter::Write(const std::filesystem::path& path) const {
  CheckSavable(node_count_ + description_.nodes_size(),
               encoded_nodes_.size() + description_.ByteSizeLong());
  const std::string description = encoded_nodes_ + description_.SerializeAsString();
  const uint64_t first_block = Aligned(sizeof(Header) + description.size());
  const Header header = {.description_crc32c = Crc32c(description),
                         .description_size = description.size(),
                         .file_size = first_block + end_};

  OutputFile file(path);
  uint64_t written = 0;
  const auto write_at = [&](uint64_t offset, std::span<const std::byte> bytes) {
    static constexpr std::array<std::byte, kAlignment> kPadding = {};
    file.Append(std::span(kPadding).first(offset - written));
    file.Append(bytes);
    written = offset + bytes.size();
  };
  write_at(0, std::as_bytes(std::span(&header, 1)));
  write_at(written, std::as_bytes(std::span(description)));
  write_at(first_block, {});
  for (int i = 0; i < description_.blocks_size(); ++i)
    write_at(first_block + description_.blocks(i).offset(), blocks_[i].bytes());
  file.Commit();
}

ContainerReader::ContainerReader(const InputFile& file) : name_(file.path().string()), file_(file) {
  ReadDescription();
  ParseAllButNodes();
  ReadBlocks();
}

void ContainerReader::ForEachNode(const std::function<void(const schema::Node&)>& visit) const {
  schema::Node node;
  WireReader reader(encoded_description_);
  while (const std::optional<WireField> field = reader.Next()) {
    if (!IsNode(*field)) continue;
    Parse(field->payload, node);
    visit(node);
  }
}

void ContainerReader::ReadDescription() {
  Header header;
  if (file_.size() < sizeof header) Fail("invalid-file", "`%s` is cut short", name_);
  file_.Read(0, std::as_writable_bytes(std::span(&header, 1)));
  Require(header.magic == kMagic, "its line ends were converted, as if it were text");
  if (header.version > kVersion) {
    throw Error(Diagnostic{
        .code = "newer-format",
        .message = absl::StrFormat("`%s` has format version %d, but this Sluice reads up to %d",
                                   name_, header.version, kVersion),
        .help = "upgrade Sluice"});
  }
  Require(header.version > 0, "it has no version");
  if (file_.size() != header.file_size) {
    Fail("invalid-file", "`%s` is %s: it has %d bytes, but was written with %d", name_,
         file_.size() < header.file_size ? "cut short" : "too long", file_.size(),
         header.file_size);
  }
  first_block_ = Aligned(sizeof header + std::min(header.description_size, kMaxDescription));
  Require(header.description_size <= kMaxDescription && first_block_ <= file_.size(),
          "its description runs past its end");
  encoded_description_.resize(header.description_size);
  file_.Read(sizeof header, std::as_writable_bytes(std::span(encoded_description_)));
  if (Crc32c(encoded_description_) != header.description_crc32c)
    Fail("checksum-mismatch", "`%s` is damaged: the checksum of its nodes does not match", name_);
}

void ContainerReader::ParseAllButNodes() {
  uint64_t nodes = 0;
  std::string rest;
  WireReader reader(encoded_description_);
  while (const std::optional<WireField> field = reader.Next()) {
    if (IsNode(*field)) {
      ++nodes;
    } else {
      rest += field->encoded;
    }
  }
  limits::kNodes.Check(nodes, "`" + name_ + "` has");
  Require(reader.state() == WireReader::State::kSound, kUnparsable);
  Parse(rest, description_);
}

void ContainerReader::Parse(std::string_view encoded,
                            google::protobuf::MessageLite& message) const {
  Require(message.ParseFromArray(encoded.data(), static_cast<int>(encoded.size())), kUnparsable);
}

void ContainerReader::ReadBlocks() {
  const uint64_t size = file_.size() - first_block_;
  uint64_t end = 0;
  for (const schema::Block& block : description_.blocks()) {
    Require(block.offset() == Aligned(end) && block.offset() <= size &&
                block.size() <= size - block.offset(),
            "a tensor is out of its place");
    end = block.offset() + block.size();
    const auto bytes = std::make_shared<Tensor>(
        file_.ReadTensor(first_block_ + block.offset(), kU8, {static_cast<int64_t>(block.size())}));
    blocks_.emplace_back(bytes, bytes->mutable_bytes().data());
    if (Crc32c(bytes->bytes()) == block.crc32c()) continue;
    Fail("checksum-mismatch",
         "`%s` is damaged: the checksum of the weights in bytes %d to %d does not match", name_,
         first_block_ + block.offset(), first_block_ + end);
  }
}

Tensor ContainerReader::BlockAs(uint32_t number, DType dtype, Dims dims) const {
  Require(std::cmp_less(number, description_.blocks_size()), "a tensor's elements are missing");
  const schema::Block& block = description_.blocks(static_cast<int>(number));
  Require(block.size() == StoredBytes(dtype, dims), "a tensor's elements do not fit its shape");
  return Tensor::Over(blocks_[number], dtype, std::move(dims));
}

void ContainerReader::Require(bool holds, std::string_view otherwise) const {
  if (!holds) Fail("invalid-file", "`%s` is not a valid Sluice graph: %s", name_, otherwise);
}

}  // namespace sluice::saved
