// TensorFlow's V2 checkpoints: an index of tensors by key, and shards that hold their bytes.

#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <set>
#include <string>

#include "core/io/input_file.h"
#include "importers/tensorflow/records.h"

namespace sluice::tensorflow {

// A box within a tensor. A length of -1 is the whole axis.
struct TensorSlice {
  Dims starts;
  Dims lengths;

  // Its sizes within a tensor of sizes `whole`. Throws unless it lies inside.
  Dims SizesIn(const Dims& whole) const;
  Tensor CutFrom(const Tensor& whole) const;
};

// Its methods throw for a file that is missing or damaged.
class Checkpoint {
 public:
  struct Entry {
    ElementType type;
    Dims sizes;
  };

  // Takes the prefix that its files share, one of those files, or a folder with a checkpoint in it.
  explicit Checkpoint(const std::filesystem::path& path);

  const std::string& prefix() const { return prefix_; }
  const std::map<std::string, Entry>& entries() const { return entries_; }
  // Verifies the checksums, and joins the parts of a partitioned tensor.
  Tensor Read(const std::string& key);

 private:
  Tensor ReadPart(const std::string& key, const std::string& name, DType dtype, const Dims& sizes);

  std::string prefix_;
  int shard_count_ = 0;
  std::map<std::string, std::string> index_;
  std::map<std::string, Entry> entries_;
  std::unique_ptr<InputFile> shard_;  // The latest; there may be too many to keep open.
  std::set<int> seen_shards_;
  int64_t unread_ = 0;  // Of their bytes. Below zero if tensors share some.
};

}  // namespace sluice::tensorflow
