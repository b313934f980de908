#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

namespace sluice::symbolic {

// A sum of products of numbered atoms, with integer coefficients. Arithmetic throws `Overflow`.
class Polynomial {
 public:
  struct Overflow {};
  // In falling order, each as often as its power. Comparing these lists orders monomials in a way
  // that multiplication keeps, which long division needs.
  using Monomial = std::vector<int>;
  using Term = std::pair<Monomial, int64_t>;

  Polynomial(int64_t constant = 0) : Polynomial(Term({}, constant)) {}
  explicit Polynomial(Term term);
  static Polynomial OfAtom(int atom) { return Polynomial(Term({atom}, 1)); }

  // In rising order, and none is zero.
  const std::vector<Term>& terms() const { return terms_; }
  bool is_constant() const { return terms_.empty() || terms_.back().first.empty(); }
  int64_t constant() const {
    return !terms_.empty() && terms_[0].first.empty() ? terms_[0].second : 0;
  }
  // The greatest term that divides every term. It must not be zero.
  Term Content() const;
  // The same for the terms of both.
  Term SharedContent(const Polynomial& other) const;

  friend Polynomial operator+(const Polynomial& a, const Polynomial& b);
  friend Polynomial operator*(const Polynomial& a, const Polynomial& b);
  friend Polynomial operator-(const Polynomial& a, const Polynomial& b) { return a + (b * -1); }
  auto operator<=>(const Polynomial&) const = default;

  // Nothing if there would be a remainder.
  std::optional<Polynomial> DividedBy(const Polynomial& divisor) const;

  // Its value as a `T`, given that of each atom.
  template <typename T, typename ValueOfAtom>
  T Evaluate(const ValueOfAtom& value_of) const {
    T sum = 0;
    for (const auto& [monomial, coefficient] : terms_) {
      T product = static_cast<T>(coefficient);
      for (const int atom : monomial) product = product * value_of(atom);
      sum = sum + product;
    }
    return sum;
  }

 private:
  std::vector<Term> terms_;
};

}  // namespace sluice::symbolic
