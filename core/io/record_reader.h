#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "core/io/input_stream.h"
#include "core/tensor.h"

namespace sluice {

namespace example {
class Example;
}

// The records of a TFRecord file, with their checksums verified. Its errors leave it to the caller
// to name the file and the `place`.
class RecordReader {
 public:
  explicit RecordReader(const std::filesystem::path& path, bool is_gzipped = false);
  ~RecordReader();
  RecordReader(const RecordReader&) = delete;
  RecordReader& operator=(const RecordReader&) = delete;

  // Goes on to the next record. False at the end.
  bool Next();
  // Its bytes, which are valid until the next call of `Next`.
  std::string_view record() const { return record_; }
  // "record 3 at byte 120". Records count from 1, and bytes are those before compression.
  std::string place() const;

  // A feature of the record, which is a `tf.train.Example`, as a vector; nothing if it is not
  // there.
  std::optional<Tensor> Feature(std::string_view name, DType dtype);

 private:
  InputStream stream_;
  std::string record_;
  int64_t number_ = 0;
  uint64_t offset_ = 0;
  uint64_t next_offset_ = 0;
  std::unique_ptr<example::Example> example_;
  bool is_parsed_ = false;
};

}  // namespace sluice
