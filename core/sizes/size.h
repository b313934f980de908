// Symbolic sizes, which let one compiled program serve feeds of many shapes. docs/sizes.md has the
// design.

#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <ranges>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace sluice::symbolic {

struct Expression;

// An integer that is a constant, or an expression over the open sizes of a run's feeds. It also has
// an example: its value in the run that is being compiled.
//
// It behaves as that value, and notes in its `SizeSpace` what has been learnt of it:
//
//   rows * 4    is another expression.
//   rows < 512  answers for the example, and records the answer as a guard.
//   rows == n   does too. If they are equal, they are one size from then on.
//   int64_t n = rows;  pins it: the program will serve only the example's value.
//
// So code that knows nothing of symbolic sizes is still right.
class Size {
 public:
  Size() = default;
  template <std::integral T>
  Size(T constant) : example_(static_cast<int64_t>(constant)) {}

  operator int64_t() const { return expression_ == nullptr ? example_ : Pin(); }

  bool is_constant() const { return Resolved().expression_ == nullptr; }
  // For messages. Whatever else depends on it must be under a guard.
  int64_t example() const { return example_; }
  // The same size, without the symbols that have since been pinned or found equal to others.
  Size Resolved() const { return expression_ == nullptr ? *this : Resolve(); }
  // Orders sizes by how they are written, for the keys of maps.
  std::pair<int64_t, int64_t> key() const;

 private:
  friend class SizeSpace;

  int64_t Pin() const;
  Size Resolve() const;

  int64_t example_ = 0;
  const Expression* expression_ = nullptr;
};

template <typename T>
concept Integer = std::same_as<T, Size> || std::integral<T>;

// The sizes of a tensor, outermost first.
struct Sizes : std::vector<Size> {
  using std::vector<Size>::vector;
  template <std::ranges::range Range>
    requires std::same_as<std::ranges::range_value_t<Range>, int64_t> ||
             std::same_as<std::ranges::range_value_t<Range>, Size>
  Sizes(const Range& sizes) : vector(sizes.begin(), sizes.end()) {}

  // Pins them all.
  operator std::vector<int64_t>() const { return {begin(), end()}; }

  friend bool operator==(const Sizes& a, const Sizes& b);
};

namespace detail {

Size Add(Size a, Size b);
Size Multiply(Size a, Size b);
Size Divide(Size a, Size b);
bool Less(Size a, Size b);
bool Equal(Size a, Size b);

// Exact matches, which the built-in operators on a pinned size would otherwise rival.
template <typename A, typename B>
concept Operands = Integer<A> && Integer<B> && (std::same_as<A, Size> || std::same_as<B, Size>);

}  // namespace detail

inline Size operator-(Size a) { return detail::Multiply(a, -1); }
template <typename A, detail::Operands<A> B>
Size operator+(A a, B b) {
  return detail::Add(a, b);
}
template <typename A, detail::Operands<A> B>
Size operator-(A a, B b) {
  return detail::Add(a, -Size(b));
}
template <typename A, detail::Operands<A> B>
Size operator*(A a, B b) {
  return detail::Multiply(a, b);
}
// These two truncate, as for integers.
template <typename A, detail::Operands<A> B>
Size operator/(A a, B b) {
  return detail::Divide(a, b);
}
template <typename A, detail::Operands<A> B>
Size operator%(A a, B b) {
  return a - (detail::Divide(a, b) * b);
}
inline Size& operator+=(Size& a, Size b) { return a = a + b; }
inline Size& operator-=(Size& a, Size b) { return a = a - b; }
inline Size& operator*=(Size& a, Size b) { return a = a * b; }
inline Size& operator/=(Size& a, Size b) { return a = a / b; }

template <typename A, detail::Operands<A> B>
bool operator==(A a, B b) {
  return detail::Equal(a, b);
}
template <typename A, detail::Operands<A> B>
bool operator!=(A a, B b) {
  return !detail::Equal(a, b);
}
template <typename A, detail::Operands<A> B>
bool operator<(A a, B b) {
  return detail::Less(a, b);
}
template <typename A, detail::Operands<A> B>
bool operator>(A a, B b) {
  return detail::Less(b, a);
}
template <typename A, detail::Operands<A> B>
bool operator<=(A a, B b) {
  return !detail::Less(b, a);
}
template <typename A, detail::Operands<A> B>
bool operator>=(A a, B b) {
  return !detail::Less(a, b);
}

// Its value, under a guard that it has that value, which pins no symbol. For a size that has only a
// few values, such as a remainder.
inline int64_t Settle(Size size) {
  return size > size.example() - 1 && size < size.example() + 1 ? size.example() : int64_t{size};
}

// What follows records nothing. An optimisation asks these, so that it costs no guard.

// Whether it holds for all values of the symbols.
bool Same(Size a, Size b);
bool Same(std::span<const Size> a, std::span<const Size> b);
bool AlwaysLess(Size a, Size b);
// a / b, if that is whole for all values of the symbols.
std::optional<Size> ExactQuotient(Size a, Size b);
// A size that both are multiples of; for constants, the greatest.
Size CommonFactor(Size a, Size b);
// Of sizes that are not negative. Unlike `std::min`, they decide when the program runs.
Size Smaller(Size a, Size b);
Size Larger(Size a, Size b);
// Its value if every open size were a usual one. Unlike the example, this may guide a schedule, as
// it does not depend on which run came first.
int64_t Estimate(Size size);

// For a size that is not negative, and a positive divisor.
inline Size CeilDiv(Size a, Size b) { return (a + b - 1) / b; }
Size Product(std::span<const Size> sizes);
bool AreConstant(std::span<const Size> sizes);
std::vector<int64_t> ExamplesOf(std::span<const Size> sizes);

// "2 * batch + 1".
std::string ExpressionText(Size size);

}  // namespace sluice::symbolic
