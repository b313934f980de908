// Finds out how a CSV file is laid out, from its first rows. Where they could be meant in two ways,
// it throws an error that names the option which settles it.

#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "core/io/csv_reader.h"
#include "ops/data/file_formats.h"

namespace sluice::data {

struct CsvLayout {
  int64_t header_line = 0;        // Zero if there is no header.
  std::vector<size_t> positions;  // Of each column among the fields.
  size_t width = 0;
};

// With the delimiter that `options` gives, or else the one that the file seems to have.
std::unique_ptr<CsvReader> OpenCsv(const std::filesystem::path& path, const CsvOptions& options);

// `options` has columns.
CsvLayout FindLayout(CsvReader& reader, const CsvOptions& options);

// `options`, with all the columns of that file, and whether it has a header.
CsvOptions WithColumnsOf(const std::filesystem::path& path, CsvOptions options);

// For messages, in which long text is cut short.
std::string Quoted(const std::string& text);
std::string QuotedList(const std::vector<std::string>& words);

}  // namespace sluice::data
