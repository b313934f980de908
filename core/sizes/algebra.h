// The expressions that symbolic sizes stand for: polynomials over symbols, and over the quotients,
// minima and maxima of other expressions.

#pragma once

#include <deque>
#include <map>
#include <string>
#include <tuple>

#include "core/sizes/polynomial.h"

namespace sluice::symbolic {

// No atom is ever negative.
struct Atom {
  enum Kind : uint8_t { kSymbol, kQuotient, kSmaller, kLarger };

  Kind kind;
  Polynomial a;  // The operands, of earlier atoms.
  Polynomial b;
  int64_t low = 0;
  int64_t example = 0;
  double estimate = 0;
  std::string name;  // Of a symbol.
  // For a symbol that is not a feed's size, but an earlier symbol over a number, rounded down.
  int whole = -1;
  int64_t divisor = 1;
};

// How an expression behaves once all its symbols are huge, so that padding and rounding vanish.
// Two with the same rates stay roughly in the proportion of their magnitudes.
struct Growth {
  std::map<int, int64_t> rates;  // By symbol: the per cent that it gains if that one doubles.
  double magnitude = 1;
};

// Makes atoms, so that equal ones have one number, and reasons about expressions of them.
class Algebra {
 public:
  // A symbol is at least this. Smaller sizes are constants, which settles broadcasting and empty
  // tensors.
  static constexpr int64_t kSmallestOpenSize = 2;

  const Atom& atom(int number) const { return atoms_[number]; }

  int AddSymbol(std::string name, int64_t example);
  int AddPartOf(int whole, int64_t divisor);
  void SetEstimate(int symbol, double estimate);
  // The operands are not negative, and a divisor is positive.
  Polynomial Apply(Atom::Kind kind, const Polynomial& a, const Polynomial& b);

  // `p` with these symbols replaced, and so on within their replacements.
  Polynomial Substitute(const Polynomial& p, const std::map<int, Polynomial>& replacements);
  // In rising order.
  std::vector<int> SymbolsOf(const Polynomial& p) const;

  // A symbol that `p` divides by a number, with that number.
  std::optional<std::pair<int, int64_t>> DividedSymbolOf(const Polynomial& p) const;

  // It may fail to prove what is so.
  bool IsNeverNegative(const Polynomial& p) const;
  // Throws `Polynomial::Overflow`.
  int64_t ExampleOf(const Polynomial& p) const;
  double EstimateOf(const Polynomial& p) const;
  Growth GrowthOf(const Polynomial& p) const;
  std::string ToString(const Polynomial& p) const;

 private:
  Polynomial Quotient(const Polynomial& a, const Polynomial& b);
  Polynomial Intern(Atom::Kind kind, const Polynomial& a, const Polynomial& b);
  // `p` in terms of how far each atom is above its least value.
  Polynomial AboveLows(const Polynomial& p) const;
  int64_t LowOf(const Polynomial& p) const;
  // Its value if each symbol is huge, and the one that is `doubled` twice that.
  double AtHugeSizes(const Polynomial& p, int doubled = -1) const;

  std::deque<Atom> atoms_;
  std::map<std::tuple<Atom::Kind, Polynomial, Polynomial>, int> numbers_;
};

}  // namespace sluice::symbolic
