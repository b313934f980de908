#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/io/csv_reader.h"
#include "ops/data/file_formats.h"

namespace sluice::data {

// `options`, with all the columns of that file, and whether it has a header.
CsvOptions WithColumnsOf(const std::filesystem::path& path, CsvOptions options);

// Some columns of a CSV file, as numbers. Its errors leave naming the file to the caller.
class CsvTable {
 public:
  // `options` has columns, and outlives the table.
  CsvTable(const std::filesystem::path& path, const CsvOptions& options);

  // Goes on to the next row. False at the end.
  bool Next() { return reader_.Next(row_); }
  const CsvRow& row() const { return row_; }
  // Writes one element for each column.
  void Convert(std::span<std::byte* const> targets);

 private:
  // Each takes a row of the sample as the header, or as the first of the data, if it can be.
  bool MatchNames(const CsvRow& header);
  bool MatchData(const CsvRow& row);
  [[noreturn]] void FailToFindColumns(const CsvRow& header) const;

  // Gives what is wrong with the field, if it is not converted.
  std::optional<std::string> Convert(const std::string& field, const CsvColumn& column,
                                     std::byte* target);

  CsvReader reader_;
  const std::vector<CsvColumn>& columns_;
  std::vector<size_t> positions_;  // Of each column among the fields.
  size_t width_ = 0;
  char decimal_mark_ = 0;  // Until one has been seen.
  CsvRow row_;
};

}  // namespace sluice::data
