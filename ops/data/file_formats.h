// What to take from the records of CSV and TFRecord files, and from a folder of images.

#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/tensor.h"

namespace sluice {

// It gives a scalar.
struct CsvColumn {
  std::string name;
  DType dtype = kF32;
  std::optional<double> fallback;  // For an empty field, which is otherwise an error.
  // If there are any, a field is one of these words, and its value is that word's position.
  std::vector<std::string> categories;
};

struct CsvOptions {
  // They are found by name in the header, or if there is none, are all the file's columns in order.
  // By default, every column of the first file is an f32.
  std::vector<CsvColumn> columns;
  // These are found from each file, unless they are given. One that leaves a doubt is an error.
  std::optional<char> delimiter;
  std::optional<bool> has_header;
  // '.' or ','. The other may separate thousands.
  std::optional<char> decimal_mark;
  // Whether to leave out rows whose fields are all empty. By default those at the end are left out,
  // and others take the columns' fallbacks.
  std::optional<bool> skip_empty_rows;
};

// A feature of a `tf.train.Example`. An `int64_list` gives integers or bools, a `float_list` gives
// floats, and a `bytes_list` of one string gives the little-endian elements that it holds.
struct ExampleFeature {
  std::string name;
  DType dtype = kF32;
  Shape shape;                     // One size may be unknown.
  std::optional<Tensor> fallback;  // For a record without it, which is otherwise an error.
};

struct ImageFolderOptions {
  // The height and width to resize to, with antialiasing. Without them, each keeps its own.
  Dims size;
  int64_t channels = 3;  // 1 is grey, 3 RGB and 4 RGBA.
  // The subfolders to take, in the order of their labels. By default, `ImageClasses`.
  std::vector<std::string> classes;
  // Whether each pass has an order of its own, over all the files. Otherwise it is that of their
  // names.
  bool shuffle = true;
  std::optional<uint64_t> seed;  // As for `Dataset::Shuffle`.
};

// The names of the folder's subfolders, sorted, but for those that start with a dot.
absl::StatusOr<std::vector<std::string>> ImageClasses(const std::filesystem::path& folder);

}  // namespace sluice
