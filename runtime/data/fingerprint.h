// Checksums of what a pipeline's elements come from. A checkpoint keeps them beside a position,
// which is only a count and would skip the wrong elements of any other data. They are of contents
// alone, so data that has been copied or moved is still the same.

#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "runtime/data/cursor.h"

namespace sluice::data {

// Of their types, sizes and elements.
uint64_t ChecksumOf(std::span<const Tensor> tensors);

// A running checksum of the first records of a stream: of files or a generator, which may be too
// long to read for this purpose. It grows as the pipeline reads on.
class StreamPrefix {
 public:
  struct Summary {
    int64_t records = 0;
    bool is_whole = false;  // Whether the stream ended there.
    uint64_t checksum = 0;

    bool operator==(const Summary&) const = default;
  };

  // A cursor reports each record, and the end. `checksum` is called only for one that is new.
  void NoteRecord(int64_t index, absl::FunctionRef<uint64_t()> checksum);
  void NoteEnd(int64_t records);

  Summary summary() const;
  void set_summary(const Summary& summary);

 private:
  mutable std::mutex mutex_;
  Summary summary_;
};

// Opens a stream at its start, with a cursor that reports to the prefix.
using Stream = std::function<std::unique_ptr<Cursor>(std::shared_ptr<StreamPrefix>)>;

// Of one pipeline. All is added while that is built.
class Fingerprint {
 public:
  // Tensors are read only if a checkpoint is saved or restored.
  void AddTensors(const std::vector<Tensor>& tensors);
  // For values whose order depends on how a C++ compiler orders operands.
  void AddUnordered(Tensor tensor);
  Stage AddStream(Stream stream);

  // The tensors' checksum, and then each stream's summary.
  std::vector<int64_t> Numbers();

  // Finds whether saved numbers are of this data, by reading each stream as far as they cover.
  class Comparison {
   public:
    Comparison(Fingerprint& own, std::vector<int64_t> saved);
    // If it is interrupted, the next call goes on from there. No cursor of the pipeline may be
    // open, as the streams' prefixes are replaced.
    bool Finish();

   private:
    bool IsSame();

    Fingerprint& own_;
    std::vector<int64_t> saved_;
    std::vector<std::pair<std::shared_ptr<StreamPrefix>, std::unique_ptr<Cursor>>> readers_;
  };

 private:
  int64_t ChecksumOfTensors();

  std::vector<Tensor> tensors_;
  std::vector<Tensor> unordered_;
  std::once_flag is_summed_;
  uint64_t checksum_ = 0;
  std::vector<std::pair<Stream, std::shared_ptr<StreamPrefix>>> streams_;
};

}  // namespace sluice::data
