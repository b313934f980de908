#include "core/sizes/polynomial.h"

#include <algorithm>
#include <functional>
#include <numeric>

namespace sluice::symbolic {
namespace {

// Well inside an int64_t, so that a sum of two, or a negation, cannot overflow.
constexpr int64_t kMaxCoefficient = int64_t{1} << 61;

int64_t Checked(int64_t coefficient) {
  if (coefficient > kMaxCoefficient || coefficient < -kMaxCoefficient) throw Polynomial::Overflow();
  return coefficient;
}

}  // namespace

Polynomial::Polynomial(Term term) {
  if (Checked(term.second) != 0) terms_.push_back(std::move(term));
}

Polynomial::Term Polynomial::Content() const {
  Term content = {terms_.front().first, 0};
  for (const auto& [monomial, coefficient] : terms_) {
    Monomial shared;
    std::ranges::set_intersection(content.first, monomial, std::back_inserter(shared),
                                  std::greater());
    content = {std::move(shared), std::gcd(content.second, coefficient)};
  }
  return content;
}

Polynomial::Term Polynomial::SharedContent(const Polynomial& other) const {
  Polynomial both;
  both.terms_ = {Content(), other.Content()};
  return both.Content();
}

Polynomial operator+(const Polynomial& a, const Polynomial& b) {
  Polynomial sum = a;
  for (const Polynomial::Term& term : b.terms_) {
    const auto place =
        std::ranges::lower_bound(sum.terms_, term.first, {}, &Polynomial::Term::first);
    if (place == sum.terms_.end() || place->first != term.first) {
      sum.terms_.insert(place, term);
    } else if (place->second = Checked(place->second + term.second); place->second == 0) {
      sum.terms_.erase(place);
    }
  }
  return sum;
}

Polynomial operator*(const Polynomial& a, const Polynomial& b) {
  Polynomial product;
  for (const auto& [left, factor] : a.terms_) {
    Polynomial row;
    for (const auto& [right, coefficient] : b.terms_) {
      Polynomial::Term& term = row.terms_.emplace_back();
      std::ranges::merge(left, right, std::back_inserter(term.first), std::greater());
      if (__builtin_mul_overflow(factor, coefficient, &term.second)) throw Polynomial::Overflow();
      Checked(term.second);
    }
    product = product.terms_.empty() ? std::move(row) : product + row;
  }
  return product;
}

std::optional<Polynomial> Polynomial::DividedBy(const Polynomial& divisor) const {
  if (divisor.terms_.empty()) return std::nullopt;
  const auto& [leading, leading_coefficient] = divisor.terms_.back();
  Polynomial quotient;
  for (Polynomial rest = *this; !rest.terms_.empty();) {
    const auto& [monomial, coefficient] = rest.terms_.back();
    if (coefficient % leading_coefficient != 0 ||
        !std::ranges::includes(monomial, leading, std::greater()))
      return std::nullopt;
    Term term = {{}, coefficient / leading_coefficient};
    std::ranges::set_difference(monomial, leading, std::back_inserter(term.first), std::greater());
    const Polynomial step(std::move(term));
    quotient = quotient + step;
    rest = rest - (step * divisor);
  }
  return quotient;
}

}  // namespace sluice::symbolic
