// The envelope of a `.sluice` file: a header, the description, then blocks of tensors' elements.
//
// Nodes pass through one at a time, as they take ten times the memory once they are parsed.

#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "core/io/input_file.h"
#include "core/tensor.h"
#include "frontend/saved/schema.pb.h"

namespace sluice::saved {

class ContainerWriter {
 public:
  // It follows the nodes from `AddNode`.
  schema::Graph& description() { return description_; }

  // Returns its number.
  uint32_t AddNode(const schema::Node& node);

  // The number of the block that holds the elements. Tensors that share memory share a block.
  uint32_t AddBlock(const Tensor& tensor);

  void Write(const std::filesystem::path& path) const;

 private:
  std::string encoded_nodes_;
  uint32_t node_count_ = 0;
  google::protobuf::Arena arena_;
  schema::Graph& description_ = *google::protobuf::Arena::CreateMessage<schema::Graph>(&arena_);
  std::vector<Tensor> blocks_;
  std::map<std::pair<const std::byte*, size_t>, uint32_t> numbers_;
  uint64_t end_ = 0;
};

class ContainerReader {
 public:
  // Reads all of the file, and checks its version, its size and every checksum.
  explicit ContainerReader(const InputFile& file);

  // Without its nodes.
  const schema::Graph& description() const { return description_; }
  // With them.
  std::string_view encoded_description() const { return encoded_description_; }
  void ForEachNode(const std::function<void(const schema::Node&)>& visit) const;
  Tensor BlockAs(uint32_t number, DType dtype, Dims dims) const;

  // Throws, for a file that Sluice cannot have written.
  void Require(bool holds, std::string_view otherwise) const;

 private:
  void ReadDescription();
  void ParseAllButNodes();
  void Parse(std::string_view encoded, google::protobuf::MessageLite& message) const;
  void ReadBlocks();

  std::string name_;
  const InputFile& file_;  // Only while it is read.
  std::string encoded_description_;
  google::protobuf::Arena arena_;
  schema::Graph& description_ = *google::protobuf::Arena::CreateMessage<schema::Graph>(&arena_);
  uint64_t first_block_ = 0;
  // Each has its own memory, which lasts only as long as the tensors that use it.
  std::vector<std::shared_ptr<std::byte>> blocks_;
};

}  // namespace sluice::saved
