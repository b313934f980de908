#include "core/sizes/size_space.h"

#include <algorithm>
#include <numeric>

namespace sluice::symbolic {
namespace {

using Op = SizeProgram::Op;

// No tensor has a size near this. Such constants stand for "to the end" in slices.
constexpr int64_t kBeyondAnySize = int64_t{1} << 60;

constexpr int64_t kLargestClass = 64;

bool IsBeyondAnySize(Size size) {
  return size.is_constant() &&
         (size.example() > kBeyondAnySize || size.example() < -kBeyondAnySize);
}

}  // namespace

Size SizeSpace::AddInput(std::string name, int64_t example, bool is_open) {
  const std::scoped_lock lock(mutex_);
  const int symbol = algebra_.AddSymbol(std::move(name), example);
  ++inputs_;
  if (is_open && example >= Algebra::kSmallestOpenSize) return Intern(Polynomial::OfAtom(symbol));
  Replace(symbol, example);
  return example;
}

bool SizeSpace::is_open() const {
  const std::scoped_lock lock(mutex_);
  return replacements_.size() < inputs_ + parts_.size();
}

size_t SizeSpace::replacements() const {
  const std::scoped_lock lock(mutex_);
  return replacements_.size();
}

Size SizeSpace::Numbered(int64_t number) const {
  const std::scoped_lock lock(mutex_);
  Size size = expressions_[number - 1].example;
  size.expression_ = &expressions_[number - 1];
  return size;
}

SizeSpace* SizeSpace::Of(Size a, Size b) {
  const Expression* expression = a.expression_ != nullptr ? a.expression_ : b.expression_;
  return expression != nullptr ? expression->space : nullptr;
}

Size SizeSpace::Resolve(Size size) {
  const Expression* expression = size.expression_;
  if (expression == nullptr) return size;
  const std::scoped_lock lock(mutex_);
  if (expression->replacements_seen != replacements_.size()) {
    expression->resolved = Intern(algebra_.Substitute(expression->polynomial, replacements_));
    expression->replacements_seen = replacements_.size();
  }
  return expression->resolved;
}

Polynomial SizeSpace::PolynomialOf(Size size) {
  size = Resolve(size);
  return size.expression_ != nullptr ? size.expression_->polynomial : Polynomial(size.example_);
}

// `p` has none of the symbols that are replaced.
Size SizeSpace::Intern(const Polynomial& p) {
  if (p.is_constant()) return p.constant();
  if (const auto known = interned_.find(p); known != interned_.end())
    return Numbered(known->second->id);
  const int64_t id = std::ssize(expressions_) + 1;
  expressions_.push_back({this, id, p, algebra_.ExampleOf(p), {}, replacements_.size()});
  interned_[p] = &expressions_.back();
  return expressions_.back().resolved = Numbered(id);
}

int64_t SizeSpace::Pin(Size size) {
  const std::scoped_lock lock(mutex_);
  if (Resolve(size).expression_ != nullptr) PinSymbolsOf(PolynomialOf(size));
  return size.example_;
}

void SizeSpace::PinSymbolsOf(const Polynomial& p) {
  if (!before_first_pin_) before_first_pin_.emplace(replacements_, guards_);
  if (first_to_pin_ == nullptr) first_to_pin_ = reader_;
  for (const int symbol : algebra_.SymbolsOf(p)) Replace(symbol, algebra_.atom(symbol).example);
}

void SizeSpace::ForgetSinceFirstPin() {
  const std::scoped_lock lock(mutex_);
  if (before_first_pin_) std::tie(replacements_, guards_) = *before_first_pin_;
}

void SizeSpace::Replace(int symbol, const Polynomial& replacement) {
  replacements_.emplace(symbol, replacement);
}

// Equal sizes must be written alike, so a symbol has to go.
void SizeSpace::Equate(Polynomial zero) {
  while (!zero.is_constant() && !Solve(zero)) {
    if (!FixRemainder(zero)) return PinSymbolsOf(zero);
    zero = algebra_.Substitute(zero, replacements_);
  }
}

bool SizeSpace::Solve(const Polynomial& zero) {
  for (auto term = zero.terms().rbegin(); term != zero.terms().rend(); ++term) {
    const auto& [monomial, coefficient] = *term;
    if (monomial.size() != 1 || algebra_.atom(monomial[0]).kind != Atom::kSymbol) continue;
    const std::optional<Polynomial> solution = (Polynomial(*term) - zero).DividedBy(coefficient);
    if (solution && algebra_.IsNeverNegative(*solution) &&
        std::ranges::count(algebra_.SymbolsOf(*solution), monomial[0]) == 0) {
      Replace(monomial[0], *solution);
      return true;
    }
  }
  return false;
}

// Where a skip connection meets what was halved and doubled, n equals 2 * (n / 2). That holds for
// each even n, so n is written as twice a new symbol.
bool SizeSpace::FixRemainder(const Polynomial& p) {
  const std::optional<std::pair<int, int64_t>> divided = algebra_.DividedSymbolOf(p);
  if (!divided) return false;
  const auto [whole, divisor] = *divided;
  const int64_t example = algebra_.atom(whole).example;
  if (example / divisor < Algebra::kSmallestOpenSize) return false;
  const int part = parts_.emplace_back(algebra_.AddPartOf(whole, divisor));
  Replace(whole, (Polynomial::OfAtom(part) * divisor) + (example % divisor));
  return true;
}

template <typename Compute>
auto SizeSpace::UnlessOverflowing(Size a, Size b, const Compute& compute) {
  using Result = std::optional<std::invoke_result_t<Compute, Polynomial, Polynomial>>;
  const std::scoped_lock lock(mutex_);
  try {
    return Result(compute(PolynomialOf(a), PolynomialOf(b)));
  } catch (const Polynomial::Overflow&) {
    Pin(a);
    Pin(b);
    return Result();
  }
}

Size SizeSpace::Add(Size a, Size b) {
  return UnlessOverflowing(a, b,
                           [&](const Polynomial& p, const Polynomial& q) { return Intern(p + q); })
      .value_or(detail::Add(a.example_, b.example_));
}

Size SizeSpace::Multiply(Size a, Size b) {
  return UnlessOverflowing(a, b,
                           [&](const Polynomial& p, const Polynomial& q) { return Intern(p * q); })
      .value_or(detail::Multiply(a.example_, b.example_));
}

Size SizeSpace::Apply(Atom::Kind kind, Size a, Size b) {
  const auto apply = [&](const Polynomial& p, const Polynomial& q) {
    return Intern(algebra_.Apply(kind, p, q));
  };
  if (const std::optional<Size> result = UnlessOverflowing(a, b, apply)) return *result;
  if (kind == Atom::kQuotient) return a.example_ / b.example_;
  return kind == Atom::kSmaller ? std::min(a.example_, b.example_)
                                : std::max(a.example_, b.example_);
}

bool SizeSpace::Less(Size a, Size b) {
  const bool answer = a.example_ < b.example_;
  if (IsBeyondAnySize(a) || IsBeyondAnySize(b)) return answer;
  UnlessOverflowing(a, b, [&](const Polynomial& p, const Polynomial& q) {
    Guard guard = {Op::kRequireNotNegative, answer ? q - p - 1 : p - q};
    return !guards_.contains(guard) && !algebra_.IsNeverNegative(guard.second) &&
           guards_.insert(std::move(guard)).second;
  });
  return answer;
}

bool SizeSpace::Equal(Size a, Size b) {
  const bool answer = a.example_ == b.example_;
  if (a.expression_ == b.expression_ || IsBeyondAnySize(a) || IsBeyondAnySize(b)) return answer;
  UnlessOverflowing(a, b, [&](const Polynomial& p, const Polynomial& q) {
    const Polynomial difference = a.example_ > b.example_ ? p - q : q - p;
    if (difference.is_constant()) return false;
    if (answer) {
      Equate(difference);
    } else if (!algebra_.IsNeverNegative(difference - 1)) {
      guards_.emplace(Op::kRequireNotZero, difference);
    }
    return true;
  });
  return answer;
}

bool SizeSpace::AlwaysLess(Size a, Size b) {
  if (a.example_ >= b.example_) return false;
  if (IsBeyondAnySize(a) || IsBeyondAnySize(b)) return true;
  const auto prove = [&](const Polynomial& p, const Polynomial& q) {
    return algebra_.IsNeverNegative(q - p - 1);
  };
  return UnlessOverflowing(a, b, prove).value_or(true);
}

std::optional<Size> SizeSpace::ExactQuotient(Size a, Size b) {
  const auto divide = [&](const Polynomial& p, const Polynomial& q) {
    const std::optional<Polynomial> quotient = p.DividedBy(q);
    return quotient ? std::optional(Intern(*quotient)) : std::nullopt;
  };
  return UnlessOverflowing(a, b, divide).value_or(std::nullopt);
}

Size SizeSpace::CommonFactor(Size a, Size b) {
  const auto find = [&](const Polynomial& p, const Polynomial& q) {
    if (q.DividedBy(p)) return Intern(p);
    if (p.DividedBy(q)) return Intern(q);
    // Each is a term times a sum, and the sums are shared whole or not at all.
    const Polynomial sum = p.DividedBy(Polynomial(p.Content())).value();
    return Intern(Polynomial(p.SharedContent(q)) *
                  (sum == q.DividedBy(Polynomial(q.Content())) ? sum : 1));
  };
  return UnlessOverflowing(a, b, find).value_or(1);
}

double SizeSpace::Estimate(Size size) {
  const std::scoped_lock lock(mutex_);
  return algebra_.EstimateOf(PolynomialOf(size));
}

int64_t SizeSpace::Classify(Size size) {
  if (size.is_constant()) return size.example();
  int64_t usual = 4;
  while (usual < kLargestClass && size >= 2 * usual) usual *= 4;
  SizeSpace& space = *Of(size);
  const std::scoped_lock lock(space.mutex_);
  const Polynomial p = space.PolynomialOf(size);
  for (const int symbol : space.algebra_.SymbolsOf(p)) {
    if (p == Polynomial::OfAtom(symbol))
      space.algebra_.SetEstimate(symbol, static_cast<double>(usual));
  }
  return usual;
}

Growth SizeSpace::GrowthOf(Size size) {
  if (size.is_constant()) return {.magnitude = std::max(static_cast<double>(size.example()), 1.0)};
  SizeSpace& space = *Of(size);
  const std::scoped_lock lock(space.mutex_);
  return space.algebra_.GrowthOf(space.PolynomialOf(size));
}

std::string SizeSpace::ToString(Size size) {
  const std::scoped_lock lock(mutex_);
  return algebra_.ToString(PolynomialOf(size));
}

}  // namespace sluice::symbolic
