#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "core/io/input_stream.h"

namespace sluice {

struct CsvRow {
  int64_t line = 0;                 // Where it starts, from 1.
  std::vector<std::string> fields;  // Without their quotes, or the spaces around them.
  bool is_blank = false;            // Whether its line has nothing but spaces.

  // How many there are, up to the last that is not empty.
  size_t width() const;
};

// The rows of a file of delimited text in UTF-8. Its errors leave naming the file to the caller.
class CsvReader {
 public:
  // Without a delimiter, it takes the one of `,`, `;`, tab and `|` that best divides the first
  // rows.
  CsvReader(const std::filesystem::path& path, std::optional<char> delimiter);

  // False at the end.
  bool Next(CsvRow& row);

  // The first rows that have a value, which `Next` gives too.
  const std::vector<CsvRow>& sample() const { return sample_; }
  char delimiter() const { return delimiter_; }
  // False if the caller or the file has named it.
  bool is_delimiter_guessed() const { return is_delimiter_guessed_; }

 private:
  void ReadMore();

  InputStream stream_;
  std::string buffer_;
  size_t start_ = 0;  // Of the next row.
  int64_t line_ = 1;
  bool is_at_end_ = false;  // Of the stream.
  char delimiter_ = ',';
  bool is_delimiter_guessed_ = false;
  std::vector<CsvRow> sample_;
};

}  // namespace sluice
