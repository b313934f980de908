// Numbers as people write them in tables, with a decimal point or a decimal comma. The other of the
// two marks may separate thousands, so `1.200` and `1,200` can each be read in two ways.

#pragma once

#include <charconv>
#include <optional>
#include <string_view>

namespace sluice::data {

// As C writes a `T`, with an optional plus sign.
template <typename T>
std::optional<T> ParsePlain(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  T number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

std::optional<double> ParseNumber(std::string_view text, char decimal_mark);

// What a field is under each convention.
struct Readings {
  explicit Readings(std::string_view text);

  bool is_number() const { return with_point || with_comma; }
  bool is_ambiguous() const { return has_mark && with_point && with_comma; }
  // Of a number. For an ambiguous one, it is the reading with a decimal point.
  double value() const { return with_point ? *with_point : with_comma.value(); }

  bool has_mark = false;
  bool has_both_marks = false;
  std::optional<double> with_point;
  std::optional<double> with_comma;
};

// What some numbers that are not ambiguous show of the way in which they were written.
struct NumberStyle {
  void Add(const Readings& field);

  bool has_decimal_point = false;
  bool has_decimal_comma = false;
  bool has_thousands = false;      // As in `1,234.5`.
  bool has_whole_numbers = false;  // Without either mark.
};

}  // namespace sluice::data
