#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "ops/data/csv_layout.h"
#include "ops/data/csv_numbers.h"

namespace sluice::data {

// Some columns of a CSV file, as numbers. Its errors leave naming the file to the caller.
class CsvTable {
 public:
  // `options` has columns, and outlives the table. `is_last` is false if another file's rows
  // follow.
  CsvTable(const std::filesystem::path& path, const CsvOptions& options, bool is_last = true);

  // Goes on to the next row. False at the end.
  bool Next();
  const CsvRow& row() const { return row_; }
  // Writes one element for each column.
  void Convert(std::span<std::byte* const> targets);

 private:
  // What a column's numbers have shown so far.
  struct ColumnStyle {
    NumberStyle shown;
    // The first ambiguous number whose mark was taken for a decimal one, and its line.
    std::string guessed;
    int64_t guessed_line = 0;
  };

  // Reads on to the next row that has a value, and counts the empty rows of the table before it.
  void ReadAhead();
  void Convert(size_t column, std::byte* target);
  double NumberIn(size_t column);
  // Of the column's field, which could be read with either.
  char DecimalMarkOf(size_t column);
  void Survey();
  [[noreturn]] void Refuse(size_t column, const std::string& problem, std::string help = "") const;
  const std::string& FieldOf(size_t column) const { return row_.fields[layout_.positions[column]]; }

  std::filesystem::path path_;
  const CsvOptions& options_;
  bool is_last_;
  std::unique_ptr<CsvReader> reader_;
  CsvLayout layout_;

  CsvRow row_;
  CsvRow ahead_;  // The next that has a value, if it has been read.
  bool has_ahead_ = false;
  int64_t empty_rows_ = 0;  // That come before it.
  int64_t first_empty_line_ = 0;

  std::vector<std::unordered_map<std::string_view, int64_t>>
      categories_;         // Each column's, with their positions.
  bool can_fill_ = false;  // Whether every column takes an empty field.
  std::vector<ColumnStyle> styles_;
  std::optional<NumberStyle> file_style_;  // Of all fields, once the file has been surveyed.
};

}  // namespace sluice::data
