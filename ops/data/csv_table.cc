#include "ops/data/csv_table.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <unordered_map>

#include "absl/strings/match.h"
#include "core/diagnostics/error.h"

namespace sluice::data {
namespace {

// How far ahead to look for numbers that show the decimal mark.
constexpr size_t kSurveyedFields = 100'000;

constexpr const char* kSetDecimalMark =
    "set `decimal_mark` to '.' or ','; the other may then separate thousands";

template <typename T>
bool Put(T number, std::byte* target) {
  std::memcpy(target, &number, sizeof(T));
  return true;
}

// False if the type cannot hold it.
bool PutInteger(int64_t number, DType dtype, std::byte* target) {
  const int bits = dtype == kBool ? 1 : 8 * SizeOf(dtype);
  const int64_t above =
      IsSignedInteger(dtype) ? number >> (bits - 1) : number >> std::min(bits, 63);
  if (above != 0 && (above != -1 || !IsSignedInteger(dtype))) return false;
  std::memcpy(target, &number, SizeOf(dtype));  // Little-endian.
  return true;
}

bool PutNumber(double number, DType dtype, std::byte* target) {
  if (dtype == kF64) return Put(number, target);
  if (!IsFloat(dtype)) {
    constexpr double kLastExact = 0x1p53;
    return std::trunc(number) == number && std::abs(number) < kLastExact &&
           PutInteger(static_cast<int64_t>(number), dtype, target);
  }
  const auto single = static_cast<float>(number);
  const auto put = [&](auto rounded) {
    return (!std::isinf(static_cast<float>(rounded)) || std::isinf(number)) && Put(rounded, target);
  };
  if (dtype == kBF16) return put(BFloat16(single));
  return dtype == kF32 ? put(single) : put(Half(single));
}

bool TakesEmptyField(const CsvColumn& column) {
  return column.fallback || std::ranges::count(column.categories, "") > 0;
}

// Of a number that has only one.
char MarkIn(const std::string& field) { return field[field.find_first_of(".,")]; }

std::string MayMarkThousands(const std::string& field) {
  return absl::StrFormat("the %s in %s may mark thousands or decimals",
                         MarkIn(field) == ',' ? "comma" : "point", Quoted(field));
}

}  // namespace

CsvTable::CsvTable(const std::filesystem::path& path, const CsvOptions& options, bool is_last)
    : path_(path),
      options_(options),
      is_last_(is_last),
      reader_(OpenCsv(path, options)),
      layout_(FindLayout(*reader_, options)),
      styles_(options.columns.size()) {
  for (const CsvColumn& column : options.columns) {
    std::unordered_map<std::string_view, int64_t>& positions = categories_.emplace_back();
    for (int64_t i = 0; i < std::ssize(column.categories); ++i)
      positions.try_emplace(column.categories[i], i);
  }
  can_fill_ = std::ranges::all_of(options.columns, TakesEmptyField);
  while (row_.line < layout_.header_line && reader_->Next(row_)) continue;
}

bool CsvTable::Next() {
  if (!has_ahead_ && empty_rows_ == 0) ReadAhead();
  if (empty_rows_ > 0) {
    --empty_rows_;
    row_.line = first_empty_line_;
    row_.fields.assign(layout_.width, "");
    return true;
  }
  std::swap(row_, ahead_);
  return std::exchange(has_ahead_, false);
}

void CsvTable::ReadAhead() {
  int64_t trailing_blank_lines = 0;
  while ((has_ahead_ = reader_->Next(ahead_)) && ahead_.width() == 0) {
    // Only with one column is a blank line a row, as there it is the way to write an empty field.
    if (ahead_.is_blank && layout_.width > 1) continue;
    if (empty_rows_++ == 0) first_empty_line_ = ahead_.line;
    trailing_blank_lines = ahead_.is_blank ? trailing_blank_lines + 1 : 0;
  }
  if (empty_rows_ == 0 || options_.skip_empty_rows == false) return;
  if (!has_ahead_) empty_rows_ -= trailing_blank_lines;
  // Spreadsheets pad a table with empty rows. Leaving those out moves no other row, unless another
  // file follows; and they cannot be meant as rows if they cannot be filled.
  const bool is_padding = !has_ahead_ && (is_last_ || !can_fill_);
  if (is_padding || options_.skip_empty_rows == true) empty_rows_ = 0;
  if (empty_rows_ == 0 || (has_ahead_ && can_fill_)) return;
  throw Error(Diagnostic{
      .code = "invalid-file",
      .message = absl::StrFormat("line %d is an empty row, which may be missing values or a gap",
                                 first_empty_line_),
      .help = can_fill_ ? "set `skip_empty_rows` to say whether to leave such rows out"
                        : "give each column a `fallback` to keep such rows, or set "
                          "`skip_empty_rows` to leave them out"});
}

void CsvTable::Convert(std::span<std::byte* const> targets) {
  if (row_.fields.size() < layout_.width || row_.width() > layout_.width) {
    const bool may_be_decimal = row_.width() > layout_.width && reader_->delimiter() == ',';
    const char* advice = layout_.width == 1
                             ? "if the comma is a decimal one, set `decimal_mark` to ','"
                             : "a field that holds a comma must be in quotes";
    throw Error(Diagnostic{
        .code = "invalid-file",
        .message = absl::StrFormat("line %d has %s, but the table has %s", row_.line,
                                   CountOf(std::ssize(row_.fields), "field"),
                                   CountOf(static_cast<int64_t>(layout_.width), "column")),
        .help = may_be_decimal ? advice : ""});
  }
  for (size_t column = 0; column < targets.size(); ++column) Convert(column, targets[column]);
}

void CsvTable::Convert(size_t column, std::byte* target) {
  const auto& [name, dtype, fallback, categories] = options_.columns[column];
  const std::string& field = FieldOf(column);
  const auto require = [&](bool is_held) {
    if (is_held) return;
    Refuse(column, absl::StrFormat("%s cannot hold %s", ToString(options_.columns[column].dtype),
                                   Quoted(field)));
  };
  if (const auto category = categories_[column].find(field); category != categories_[column].end())
    return require(PutNumber(static_cast<double>(category->second), dtype, target));
  if (field.empty()) {
    if (!fallback) Refuse(column, "the field is empty, and the column has no `fallback`");
    return require(PutNumber(*fallback, dtype, target));
  }
  if (!categories.empty())
    Refuse(column, Quoted(field) + " is not one of " + QuotedList(categories));

  if (dtype == kBool && absl::EqualsIgnoreCase(field, "true")) return require(Put(true, target));
  if (dtype == kBool && absl::EqualsIgnoreCase(field, "false")) return require(Put(false, target));
  if (const auto whole = dtype == kU64 ? ParsePlain<uint64_t>(field) : std::nullopt)
    return require(Put(*whole, target));
  if (const auto whole = IsFloat(dtype) ? std::nullopt : ParsePlain<int64_t>(field))
    return require(PutInteger(*whole, dtype, target));
  require(PutNumber(NumberIn(column), dtype, target));
}

double CsvTable::NumberIn(size_t column) {
  const std::string& field = FieldOf(column);
  const Readings readings(field);
  if (!readings.is_number()) Refuse(column, Quoted(field) + " is not a number");
  if (options_.decimal_mark || readings.is_ambiguous()) {
    const char mark = options_.decimal_mark ? *options_.decimal_mark : DecimalMarkOf(column);
    if (const auto number = mark == '.' ? readings.with_point : readings.with_comma) return *number;
    Refuse(column,
           absl::StrFormat("%s is not a number if `decimal_mark` is '%c'", Quoted(field), mark));
  }
  auto& [shown, guessed, guessed_line] = styles_[column];
  shown.Add(readings);
  if (!guessed.empty() && !(MarkIn(guessed) == '.' ? readings.with_point : readings.with_comma)) {
    Refuse(column,
           absl::StrFormat("%s has another decimal mark, so in line %d %s", Quoted(field),
                           guessed_line, MayMarkThousands(guessed)),
           kSetDecimalMark);
  }
  return readings.value();
}

char CsvTable::DecimalMarkOf(size_t column) {
  if (!file_style_) Survey();
  const std::string& field = FieldOf(column);
  const char mark = MarkIn(field);
  ColumnStyle& own = styles_[column];
  const bool has_own_mark = own.shown.has_decimal_point || own.shown.has_decimal_comma;
  const NumberStyle& style = has_own_mark ? own.shown : file_style_.value();
  const bool has_same = mark == '.' ? style.has_decimal_point : style.has_decimal_comma;
  const bool has_other = mark == '.' ? style.has_decimal_comma : style.has_decimal_point;
  if (has_other && !has_same && style.has_thousands) return mark == '.' ? ',' : '.';

  // With nothing else to go by, the delimiter tells the convention: semicolons go with decimal
  // commas, and all others with points. Unless it is a comma, `950` beside `1.200` leaves a doubt.
  const char delimiter = reader_->delimiter();
  const bool is_certain = (delimiter == ',' && layout_.width > 1) || !own.shown.has_whole_numbers;
  const bool is_usual = is_certain && mark == (delimiter == ';' ? ',' : '.');
  if (has_other || (!has_same && !is_usual))
    Refuse(column, MayMarkThousands(field), kSetDecimalMark);
  if (own.guessed.empty()) {
    own.guessed = field;
    own.guessed_line = row_.line;
  }
  return mark;
}

void CsvTable::Survey() {
  CsvReader reader(path_, reader_->delimiter());
  NumberStyle all;
  CsvRow row;
  try {
    for (size_t fields = 0; fields < kSurveyedFields && reader.Next(row);) {
      fields += row.fields.size();
      if (row.line <= layout_.header_line || row.fields.size() < layout_.width) continue;
      for (const std::string& field : row.fields) all.Add(Readings(field));
      for (size_t column = 0; column < styles_.size(); ++column)
        styles_[column].shown.Add(Readings(row.fields[layout_.positions[column]]));
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a bad row is reported in its turn.
  }
  file_style_ = all;
}

void CsvTable::Refuse(size_t column, const std::string& problem, std::string help) const {
  const std::string& name = options_.columns[column].name;
  throw Error(Diagnostic{.code = "invalid-file",
                         .message = absl::StrFormat(
                             "line %d, column %d%s: %s", row_.line, layout_.positions[column] + 1,
                             name.empty() ? "" : " (`" + name + "`)", problem),
                         .help = std::move(help)});
}

}  // namespace sluice::data
