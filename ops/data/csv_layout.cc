#include "ops/data/csv_layout.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "core/io/npy.h"
#include "ops/data/csv_numbers.h"

namespace sluice::data {
namespace {

constexpr size_t kMaxShown = 40;

using Rows = std::span<const CsvRow>;

bool IsNumber(const std::string& field) { return Readings(field).is_number(); }
bool IsWord(const std::string& field) { return !field.empty() && !IsNumber(field); }
bool HasWords(const CsvRow& row) { return std::ranges::any_of(row.fields, IsWord); }
bool HasNumbers(const CsvRow& row) { return std::ranges::any_of(row.fields, IsNumber); }

[[noreturn]] void FailAsUnclear(const CsvRow& row, const std::string& what, std::string help) {
  throw Error(Diagnostic{.code = "invalid-file",
                         .message = absl::StrFormat("line %d %s", row.line, what),
                         .help = std::move(help)});
}

void RequireRows(CsvReader& reader) {
  if (!reader.sample().empty()) return;
  // If the first row is not well formed, this says why.
  for (CsvRow row; reader.Next(row) && row.width() == 0;) continue;
  Fail("invalid-file", "it is empty");
}

// The first row that is as wide as most are. Any before it are titles.
const CsvRow& FirstFullRow(Rows rows) {
  std::map<size_t, int> counts;
  for (const CsvRow& row : rows) ++counts[row.width()];
  size_t usual = 0;
  for (const auto& [width, count] : counts) {
    if (usual == 0 || count >= counts.at(usual)) usual = width;
  }
  return *std::ranges::find_if(rows, [&](const CsvRow& row) { return row.width() >= usual; });
}

// What is above the header is left out, so it must not be part of the table.
void RequireTitlesAbove(const CsvRow& header, Rows rows) {
  for (const CsvRow& row : rows) {
    if (row.line == header.line) return;
    if (row.width() > 1 && !HasWords(row)) {
      FailAsUnclear(
          row, absl::StrFormat("holds numbers, but is above the header in line %d", header.line),
          "put the header first, or remove that line");
    }
    if (row.width() > 1 && !HasWords(header)) {
      FailAsUnclear(
          row, absl::StrFormat("may be the header, but has fewer fields than line %d", header.line),
          "name every column in it; or if it is a title, remove it");
    }
  }
}

// Whether a column's first number is of another kind than all that are below it.
bool StandsApart(const Readings& first, const std::vector<Readings>& below, bool is_only_column) {
  constexpr size_t kEnoughRows = 3;
  constexpr double kFar = 10;
  const auto all_are = [&](const auto& holds) {
    return !below.empty() && std::ranges::all_of(below, holds);
  };
  const auto is_year = [](const Readings& x) {
    return !x.has_mark && x.value() >= 1900 && x.value() <= 2100;
  };
  const double size = std::abs(first.value());
  const bool has_enough = below.size() >= kEnoughRows;
  const bool is_only_integer =
      !first.has_mark && all_are([](const Readings& x) { return x.has_mark; });
  if (is_only_column && is_only_integer) return has_enough || size == 0 || is_year(first);
  if (is_only_integer) return true;
  // One column says too little for sizes to count, as its numbers may just be sorted.
  if (is_only_column) return false;
  return (is_year(first) && all_are(std::not_fn(is_year))) || all_are([&](const Readings& x) {
           return size > kFar * std::abs(x.value()) && size >= 100;
         }) ||
         (has_enough &&
          all_are([&](const Readings& x) { return kFar * size < std::abs(x.value()); }));
}

// Numbers that name columns are distinct. They count from zero, as pandas writes them, or most of
// them are unlike their columns: years, say, or wavelengths.
bool MayBeHeaderOfNumbers(Rows rows) {
  const CsvRow& first = rows.front();
  std::set<std::string> names;
  bool counts_from_zero = true;
  size_t apart = 0;
  for (size_t column = 0; column < first.width(); ++column) {
    const std::string& name = first.fields[column];
    if (name.empty()) continue;
    counts_from_zero &= name == std::to_string(names.size());
    if (!IsNumber(name) || !names.insert(name).second) return false;
    std::vector<Readings> below;
    for (const CsvRow& row : rows.subspan(1)) {
      if (column >= row.fields.size()) continue;
      const Readings field(row.fields[column]);
      if (field.is_number() && std::isfinite(field.value())) below.push_back(field);
    }
    apart += StandsApart(Readings(name), below, first.width() == 1) ? 1 : 0;
  }
  const bool is_repeated = std::ranges::count(rows, first.fields, &CsvRow::fields) > 1;
  return !is_repeated && ((counts_from_zero && names.size() > 1) || 2 * apart > names.size());
}

void RefuseHeaderOfNumbers(Rows rows) {
  if (!MayBeHeaderOfNumbers(rows)) return;
  FailAsUnclear(rows.front(),
                "may be a header of numbers, or a row of data: " + QuotedList(rows.front().fields),
                "set `has_header` to say which");
}

// False unless it has the name of every column.
bool MatchNames(const CsvRow& header, const std::vector<CsvColumn>& columns, CsvLayout& layout) {
  std::vector<size_t> positions;
  for (const CsvColumn& column : columns) {
    const bool has_exact = std::ranges::count(header.fields, column.name) > 0;
    const auto matches = [&](const std::string& field) {
      return has_exact ? field == column.name : absl::EqualsIgnoreCase(field, column.name);
    };
    const auto fields = std::span(header.fields).first(header.width());
    const auto count = std::ranges::count_if(fields, matches);
    if (count == 0) return false;
    if (count > 1)
      Fail("invalid-file", "line %d: two columns are called %s", header.line, Quoted(column.name));
    positions.push_back(std::ranges::find_if(fields, matches) - fields.begin());
  }
  layout = {header.line, std::move(positions), header.width()};
  return true;
}

// Whether each of its words is one that its column may hold.
bool MayBeData(const CsvRow& row, const std::vector<CsvColumn>& columns) {
  if (row.fields.size() < columns.size() || row.width() > columns.size()) return false;
  for (size_t i = 0; i < columns.size(); ++i) {
    const std::string& field = row.fields[i];
    const bool is_truth = columns[i].dtype == kBool && (absl::EqualsIgnoreCase(field, "true") ||
                                                        absl::EqualsIgnoreCase(field, "false"));
    if (IsWord(field) && !is_truth && std::ranges::count(columns[i].categories, field) == 0)
      return false;
  }
  return true;
}

[[noreturn]] void FailToFindColumns(const CsvRow& header, const std::vector<CsvColumn>& columns) {
  std::vector<std::string> lacking;
  for (const CsvColumn& column : columns) {
    const auto matches = [&](const std::string& field) {
      return absl::EqualsIgnoreCase(field, column.name);
    };
    if (std::ranges::none_of(header.fields, matches)) lacking.push_back(column.name);
  }
  throw Error(Diagnostic{.code = "invalid-file",
                         .message = absl::StrFormat("line %d: the header has no column %s",
                                                    header.line, QuotedList(lacking)),
                         .help = "it has " + QuotedList(header.fields)});
}

}  // namespace

// A file of one column has no delimiter to find, so `1,5` in it would pass for two fields.
std::unique_ptr<CsvReader> OpenCsv(const std::filesystem::path& path, const CsvOptions& options) {
  auto split = std::make_unique<CsvReader>(path, options.delimiter);
  const Rows rows = split->sample();
  const auto is_split = [](const CsvRow& row) { return row.width() > 1; };
  if (!split->is_delimiter_guessed() || split->delimiter() != ',' || options.columns.size() > 1 ||
      options.decimal_mark == '.' ||
      std::ranges::any_of(rows, [](const CsvRow& row) { return row.width() > 2; }))
    return split;

  auto whole = std::make_unique<CsvReader>(path, ';');
  const Rows lines = whole->sample();
  const auto is_one_number = [](const CsvRow& line) {
    return line.fields.size() == 1 && ParseNumber(line.fields[0], ',');
  };
  const size_t titles = std::ranges::find_if(lines, is_one_number) - lines.begin();
  if (!std::ranges::equal(lines, rows, {}, &CsvRow::line, &CsvRow::line) ||
      !std::ranges::all_of(lines.subspan(titles), is_one_number) ||
      std::ranges::any_of(rows.first(titles), is_split))
    return split;
  if (options.decimal_mark == ',') return whole;
  const auto doubtful = std::ranges::find_if(rows, is_split);
  if (doubtful == rows.end() || (titles == 0 && options.has_header == true)) return split;
  const bool has_header_of_one =
      titles > 0 && (options.has_header == true ||
                     (!options.columns.empty() &&
                      absl::EqualsIgnoreCase(rows[titles - 1].fields[0], options.columns[0].name)));
  if (has_header_of_one) return whole;
  FailAsUnclear(*doubtful,
                "may be two fields, or one number with a decimal comma: " +
                    Quoted(lines[doubtful - rows.begin()].fields[0]),
                "set `delimiter` to ',' for two columns, or `decimal_mark` to ',' for one");
}

CsvLayout FindLayout(CsvReader& reader, const CsvOptions& options) {
  const std::vector<CsvColumn>& columns = options.columns;
  CsvLayout layout = {.positions = std::vector<size_t>(columns.size()), .width = columns.size()};
  std::iota(layout.positions.begin(), layout.positions.end(), 0);
  if (options.has_header == false) return layout;
  RequireRows(reader);
  const Rows rows = reader.sample();
  const bool has_names = std::ranges::count(columns, "", &CsvColumn::name) < std::ssize(columns);
  for (const CsvRow& row : rows) {
    if (!has_names || !MatchNames(row, columns, layout)) continue;
    RequireTitlesAbove(row, rows);
    return layout;
  }
  const CsvRow& full = FirstFullRow(rows);
  // If it is a row of data with a stray word, reading it will say so.
  if (!options.has_header && (MayBeData(rows.front(), columns) || HasNumbers(full))) {
    RefuseHeaderOfNumbers(rows);
    return layout;
  }
  if (has_names) FailToFindColumns(full, columns);
  RequireTitlesAbove(full, rows);
  layout.header_line = full.line;
  return layout;
}

CsvOptions WithColumnsOf(const std::filesystem::path& path, CsvOptions options) {
  return WithContext("cannot read `" + path.string() + "`", [&] {
    const std::unique_ptr<CsvReader> reader = OpenCsv(path, options);
    RequireRows(*reader);
    const Rows rows = reader->sample();
    const CsvRow& full = FirstFullRow(rows);
    if (!options.has_header && HasWords(full) && HasNumbers(full)) {
      Fail("invalid-file",
           "line %d has both numbers and words, such as %s; if it is a header, set `has_header`",
           full.line, Quoted(*std::ranges::find_if(full.fields, IsWord)));
    }
    if (!options.has_header) RefuseHeaderOfNumbers(rows.subspan(&full - rows.data()));
    options.has_header = options.has_header.value_or(HasWords(full));
    for (size_t i = 0; i < full.width(); ++i)
      options.columns.push_back({*options.has_header ? full.fields[i] : ""});
    return options;
  });
}

std::string Quoted(const std::string& text) {
  return "`" + text.substr(0, kMaxShown) + (text.size() > kMaxShown ? "...`" : "`");
}

std::string QuotedList(const std::vector<std::string>& words) {
  std::vector<std::string> quoted;
  for (const std::string& word : std::span(words).first(std::min(words.size(), kMaxShown)))
    quoted.push_back(Quoted(word));
  return absl::StrJoin(quoted, ", ") + (words.size() > kMaxShown ? "..." : "");
}

}  // namespace sluice::data
