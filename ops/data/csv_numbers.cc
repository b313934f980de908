#include "ops/data/csv_numbers.h"

#include <algorithm>
#include <string>

#include "absl/strings/ascii.h"

namespace sluice::data {
namespace {

// Whether it is like `-12,345,678`, for a comma.
bool IsInThousands(std::string_view whole, char separator) {
  if (whole.starts_with('+') || whole.starts_with('-')) whole.remove_prefix(1);
  if (whole.size() % 4 == 0 || whole.starts_with('0')) return false;
  for (size_t i = 0; i < whole.size(); ++i) {
    const bool is_between_groups = (whole.size() - i) % 4 == 0;
    if (is_between_groups ? whole[i] != separator : !absl::ascii_isdigit(whole[i])) return false;
  }
  return true;
}

}  // namespace

std::optional<double> ParseNumber(std::string_view text, char decimal_mark) {
  const char separator = decimal_mark == '.' ? ',' : '.';
  const size_t last_separator = text.rfind(separator);
  if (last_separator != std::string_view::npos) {
    const std::string_view whole = text.substr(0, text.find(decimal_mark));
    if (last_separator > whole.size() || !IsInThousands(whole, separator)) return std::nullopt;
  } else if (decimal_mark == '.') {
    return ParsePlain<double>(text);
  }
  std::string plain(text);
  std::erase(plain, separator);
  std::ranges::replace(plain, ',', '.');
  return ParsePlain<double>(plain);
}

Readings::Readings(std::string_view text) : with_point(ParseNumber(text, '.')) {
  const bool has_point = text.find('.') != std::string_view::npos;
  const bool has_comma = text.find(',') != std::string_view::npos;
  has_mark = has_point || has_comma;
  has_both_marks = has_point && has_comma;
  with_comma = has_mark ? ParseNumber(text, ',') : with_point;
}

void NumberStyle::Add(const Readings& field) {
  if (!field.is_number() || field.is_ambiguous()) return;
  has_whole_numbers |= !field.has_mark;
  has_decimal_point |= !field.with_comma;
  has_decimal_comma |= !field.with_point;
  has_thousands |= field.has_both_marks;
}

}  // namespace sluice::data
