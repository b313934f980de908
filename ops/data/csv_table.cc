#include "ops/data/csv_table.h"

#include <charconv>
#include <cmath>
#include <cstring>
#include <limits>
#include <map>
#include <numeric>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "core/io/npy.h"

namespace sluice::data {
namespace {

constexpr size_t kMaxShown = 40;

template <typename T>
std::optional<T> Parse(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  T number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

// With a decimal point or a decimal comma.
std::optional<double> ParseDecimal(std::string text) {
  std::ranges::replace(text, ',', '.');
  return Parse<double>(text);
}

// As in 1,234.
bool MayMarkThousands(std::string_view text, size_t mark) {
  const size_t first = text.find_first_not_of("+-");
  return text.size() - mark == 4 && mark > first && mark - first <= 3 && text[first] != '0';
}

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
  const float rounded = dtype == kF32 ? single : static_cast<float>(Half(single));
  if (std::isinf(rounded) && !std::isinf(number)) return false;
  return dtype == kF32 ? Put(single, target) : Put(Half(single), target);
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

// The first row that is as wide as most are. Any before it are titles.
const CsvRow& FirstFullRow(const std::vector<CsvRow>& rows) {
  std::map<size_t, int> counts;
  for (const CsvRow& row : rows) ++counts[row.width()];
  size_t usual = 0;
  for (const auto& [width, count] : counts) {
    if (usual == 0 || count >= counts.at(usual)) usual = width;
  }
  return *std::ranges::find_if(rows, [&](const CsvRow& row) { return row.width() >= usual; });
}

void RequireRows(CsvReader& reader) {
  if (!reader.sample().empty()) return;
  CsvRow row;
  reader.Next(row);  // If the first row is not well formed, this says why.
  Fail("invalid-file", "it is empty");
}

bool IsNumber(const std::string& field) { return ParseDecimal(field).has_value(); }

}  // namespace

CsvOptions WithColumnsOf(const std::filesystem::path& path, CsvOptions options) {
  return WithContext("cannot read `" + path.string() + "`", [&] {
    CsvReader reader(path, options.delimiter);
    RequireRows(reader);
    const CsvRow& full = FirstFullRow(reader.sample());
    const auto is_word = [](const std::string& field) {
      return !field.empty() && !IsNumber(field);
    };
    const bool has_words = std::ranges::any_of(full.fields, is_word);
    if (!options.has_header && has_words && std::ranges::any_of(full.fields, IsNumber)) {
      Fail("invalid-file",
           "line %d has both numbers and words, such as %s; if it is a header, set `has_header`",
           full.line, Quoted(*std::ranges::find_if(full.fields, is_word)));
    }
    options.has_header = options.has_header.value_or(has_words);
    for (size_t i = 0; i < full.width(); ++i)
      options.columns.push_back({*options.has_header ? full.fields[i] : ""});
    return options;
  });
}

CsvTable::CsvTable(const std::filesystem::path& path, const CsvOptions& options)
    : reader_(path, options.delimiter),
      columns_(options.columns),
      positions_(columns_.size()),
      width_(columns_.size()) {
  std::iota(positions_.begin(), positions_.end(), 0);
  const std::vector<CsvRow>& sample = reader_.sample();
  if (options.has_header == false) return;
  RequireRows(reader_);
  const bool has_names = std::ranges::count(columns_, "", &CsvColumn::name) < std::ssize(columns_);
  const auto named =
      std::ranges::find_if(sample, [&](const CsvRow& row) { return has_names && MatchNames(row); });
  const CsvRow& header = named != sample.end() ? *named : FirstFullRow(sample);
  if (named == sample.end()) {
    if (!options.has_header && MatchData(sample.front())) return;
    const bool has_numbers = std::ranges::any_of(header.fields, IsNumber);
    // It is a row of data, and reading it will say what is wrong.
    if (!options.has_header && has_numbers) return;
    if (has_names) FailToFindColumns(header);
  }
  while (row_.line < header.line && Next()) continue;
}

bool CsvTable::MatchNames(const CsvRow& header) {
  std::vector<size_t> positions;
  for (const CsvColumn& column : columns_) {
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
  positions_ = std::move(positions);
  width_ = header.width();
  return true;
}

bool CsvTable::MatchData(const CsvRow& row) {
  if (row.fields.size() < width_ || row.width() > width_) return false;
  std::array<std::byte, sizeof(double)> scratch = {};
  for (size_t i = 0; i < width_; ++i) {
    if (Convert(row.fields[i], columns_[i], scratch.data())) return false;
  }
  return true;
}

void CsvTable::FailToFindColumns(const CsvRow& header) const {
  std::vector<std::string> lacking;
  for (const CsvColumn& column : columns_) {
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

void CsvTable::Convert(std::span<std::byte* const> targets) {
  if (row_.fields.size() < width_ || row_.width() > width_) {
    Fail("invalid-file", "line %d has %s, but the table has %s", row_.line,
         CountOf(std::ssize(row_.fields), "field"),
         CountOf(static_cast<int64_t>(width_), "column"));
  }
  for (size_t i = 0; i < columns_.size(); ++i) {
    const CsvColumn& column = columns_[i];
    if (const auto problem = Convert(row_.fields[positions_[i]], column, targets[i])) {
      Fail("invalid-file", "line %d, column %d%s: %s", row_.line, positions_[i] + 1,
           column.name.empty() ? "" : " (`" + column.name + "`)", *problem);
    }
  }
}

std::optional<std::string> CsvTable::Convert(const std::string& field, const CsvColumn& column,
                                             std::byte* target) {
  const DType dtype = column.dtype;
  const auto unless = [&](bool is_held) -> std::optional<std::string> {
    if (is_held) return std::nullopt;
    return absl::StrFormat("%s cannot hold %s", ToString(dtype), Quoted(field));
  };
  const auto category = std::ranges::find(column.categories, field);
  if (category != column.categories.end())
    return unless(
        PutNumber(static_cast<double>(category - column.categories.begin()), dtype, target));
  if (field.empty()) {
    if (column.fallback) return unless(PutNumber(*column.fallback, dtype, target));
    return "the field is empty, and the column has no `fallback`";
  }
  if (!column.categories.empty())
    return Quoted(field) + " is not one of " + QuotedList(column.categories);

  if (dtype == kBool && absl::EqualsIgnoreCase(field, "true")) return unless(Put(true, target));
  if (dtype == kBool && absl::EqualsIgnoreCase(field, "false")) return unless(Put(false, target));
  if (const auto whole = dtype == kU64 ? Parse<uint64_t>(field) : std::nullopt)
    return unless(Put(*whole, target));
  if (const auto whole = IsFloat(dtype) ? std::nullopt : Parse<int64_t>(field))
    return unless(PutInteger(*whole, dtype, target));
  const std::optional<double> number = ParseDecimal(field);
  if (!number) return Quoted(field) + " is not a number";
  if (const size_t mark = field.find_first_of(".,"); mark != std::string::npos) {
    const bool is_comma = field[mark] == ',';
    const bool is_usual =
        decimal_mark_ != 0 ? field[mark] == decimal_mark_ : !is_comma || reader_.delimiter() == ';';
    if (!is_usual && MayMarkThousands(field, mark)) {
      return absl::StrFormat("the %s in %s may mark thousands; write numbers without such marks",
                             is_comma ? "comma" : "point", Quoted(field));
    }
    if (decimal_mark_ == 0) decimal_mark_ = field[mark];
  }
  return unless(PutNumber(*number, dtype, target));
}

}  // namespace sluice::data
