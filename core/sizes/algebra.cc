#include "core/sizes/algebra.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

namespace sluice::symbolic {
namespace {

// What schedules take an open size to be.
constexpr double kUsualSize = 32;
constexpr double kHugeSize = 0x1p36;

template <typename T>
T Combined(Atom::Kind kind, T a, T b) {
  if (kind == Atom::kQuotient) return a / std::max<T>(b, 1);
  return kind == Atom::kSmaller ? std::min(a, b) : std::max(a, b);
}

bool HasNoNegativeTerm(const Polynomial& p) {
  return std::ranges::all_of(p.terms(),
                             [](const Polynomial::Term& term) { return term.second > 0; });
}

}  // namespace

int Algebra::AddSymbol(std::string name, int64_t example) {
  atoms_.push_back({.kind = Atom::kSymbol,
                    .low = kSmallestOpenSize,
                    .example = example,
                    .estimate = kUsualSize,
                    .name = std::move(name)});
  return static_cast<int>(atoms_.size()) - 1;
}

int Algebra::AddPartOf(int whole, int64_t divisor) {
  const Atom& source = atoms_[whole];
  const int symbol = AddSymbol("(" + source.name + " / " + std::to_string(divisor) + ")",
                               source.example / divisor);
  Atom& part = atoms_.back();
  part.estimate =
      std::max<double>(source.estimate / static_cast<double>(divisor), kSmallestOpenSize);
  part.whole = whole;
  part.divisor = divisor;
  return symbol;
}

void Algebra::SetEstimate(int symbol, double estimate) {
  atoms_[symbol].estimate = estimate;
  for (Atom& atom : atoms_) {
    if (atom.kind != Atom::kSymbol)
      atom.estimate = std::floor(Combined(atom.kind, EstimateOf(atom.a), EstimateOf(atom.b)));
  }
}

Polynomial Algebra::Apply(Atom::Kind kind, const Polynomial& a, const Polynomial& b) {
  if (a.is_constant() && b.is_constant()) return Combined(kind, a.constant(), b.constant());
  if (kind == Atom::kQuotient) return Quotient(a, b);
  if (IsNeverNegative(b - a)) return kind == Atom::kSmaller ? a : b;
  if (IsNeverNegative(a - b)) return kind == Atom::kSmaller ? b : a;
  return Intern(kind, a, b);
}

Polynomial Algebra::Quotient(const Polynomial& a, const Polynomial& b) {
  if (std::optional<Polynomial> exact = a.DividedBy(b)) return *std::move(exact);
  if (IsNeverNegative(b - a - 1)) return 0;
  if (!b.is_constant()) {
    const Polynomial shared(a.SharedContent(b));
    if (shared == 1) return Intern(Atom::kQuotient, a, b);
    return Apply(Atom::kQuotient, a.DividedBy(shared).value(), b.DividedBy(shared).value());
  }
  // Whole multiples come out, so that (n - 1) / 4 + 1 and (n + 3) / 4 are written alike.
  const int64_t divisor = b.constant();
  Polynomial rest = ((a.constant() % divisor) + divisor) % divisor;
  int64_t shared = divisor;
  for (const Polynomial::Term& term : a.terms()) {
    if (term.first.empty() || term.second % divisor == 0) continue;
    rest = rest + Polynomial(term);
    shared = std::gcd(shared, term.second);
  }
  if (!IsNeverNegative(rest)) return Intern(Atom::kQuotient, a, b);
  Polynomial whole = (a - rest).DividedBy(b).value();
  if (rest.is_constant()) return whole;
  rest = (rest - (rest.constant() % shared)).DividedBy(shared).value();
  // So are (n / 2 + 1) / 2 and (n + 2) / 4.
  const int latest = rest.terms().back().first.front();
  if (const Atom& inner = atoms_[latest]; inner.kind == Atom::kQuotient && inner.b.is_constant() &&
                                          rest - rest.constant() == Polynomial::OfAtom(latest))
    return whole + Quotient(inner.a + (inner.b * rest.constant()), inner.b * (divisor / shared));
  return whole + Intern(Atom::kQuotient, rest, divisor / shared);
}

Polynomial Algebra::Intern(Atom::Kind kind, const Polynomial& a, const Polynomial& b) {
  const auto key = std::tuple(kind, a, b);
  if (const auto known = numbers_.find(key); known != numbers_.end())
    return Polynomial::OfAtom(known->second);
  atoms_.push_back(
      {.kind = kind,
       .a = a,
       .b = b,
       .low = kind != Atom::kQuotient || b.is_constant() ? Combined(kind, LowOf(a), LowOf(b)) : 0,
       .example = Combined(kind, ExampleOf(a), ExampleOf(b)),
       .estimate = std::floor(Combined(kind, EstimateOf(a), EstimateOf(b)))});
  return Polynomial::OfAtom(numbers_[key] = static_cast<int>(atoms_.size()) - 1);
}

Polynomial Algebra::Substitute(const Polynomial& p, const std::map<int, Polynomial>& replacements) {
  return p.Evaluate<Polynomial>([&](int number) {
    const Atom& atom = atoms_[number];
    if (atom.kind != Atom::kSymbol)
      return Apply(atom.kind, Substitute(atom.a, replacements), Substitute(atom.b, replacements));
    const auto replacement = replacements.find(number);
    return replacement == replacements.end() ? Polynomial::OfAtom(number)
                                             : Substitute(replacement->second, replacements);
  });
}

std::vector<int> Algebra::SymbolsOf(const Polynomial& p) const {
  std::set<int> symbols;
  for (const Polynomial::Term& term : p.terms()) {
    for (const int number : term.first) {
      const Atom& atom = atoms_[number];
      if (atom.kind == Atom::kSymbol) symbols.insert(number);
      for (const int symbol : SymbolsOf(atom.a)) symbols.insert(symbol);
      for (const int symbol : SymbolsOf(atom.b)) symbols.insert(symbol);
    }
  }
  return {symbols.begin(), symbols.end()};
}

std::optional<std::pair<int, int64_t>> Algebra::DividedSymbolOf(const Polynomial& p) const {
  for (const Polynomial::Term& term : p.terms()) {
    for (const int number : term.first) {
      const Atom& atom = atoms_[number];
      if (atom.kind != Atom::kQuotient || !atom.b.is_constant()) continue;
      if (const auto inner = DividedSymbolOf(atom.a)) return inner;
      const int first = atom.a.terms().back().first.front();
      if (atoms_[first].kind == Atom::kSymbol) return std::pair(first, atom.b.constant());
    }
  }
  return std::nullopt;
}

Polynomial Algebra::AboveLows(const Polynomial& p) const {
  return p.Evaluate<Polynomial>(
      [&](int number) { return Polynomial::OfAtom(number) + atoms_[number].low; });
}

// For an expression that is known not to be negative.
int64_t Algebra::LowOf(const Polynomial& p) const {
  const Polynomial shifted = AboveLows(p);
  return HasNoNegativeTerm(shifted - shifted.constant()) ? std::max<int64_t>(shifted.constant(), 0)
                                                         : 0;
}

bool Algebra::IsNeverNegative(const Polynomial& p) const try {
  if (HasNoNegativeTerm(p)) return true;
  if (p.is_constant() || ExampleOf(p) < 0) return false;
  if (HasNoNegativeTerm(AboveLows(p))) return true;
  // Failing that, bound the latest atom: n - d < d * (n / d) <= n, and min(n, d) <= d.
  const int latest = p.terms().back().first.front();
  const Atom& atom = atoms_[latest];
  const bool divides = atom.kind == Atom::kQuotient;
  if ((!divides && atom.kind != Atom::kSmaller) || !atom.b.is_constant()) return false;
  const Polynomial scale = divides ? atom.b : 1;
  const Polynomial least = divides ? atom.a - atom.b + 1 : atom.low;
  const Polynomial& most = divides ? atom.a : atom.b;
  Polynomial scaled = scale - 1;  // An integer above -1 is not negative.
  for (Polynomial::Term term : p.terms()) {
    const bool has_atom = !term.first.empty() && term.first.front() == latest;
    if (has_atom) term.first.erase(term.first.begin());
    if (std::ranges::count(term.first, latest) > 0) return false;
    const Polynomial& bound = term.second > 0 ? least : most;
    scaled = scaled + (Polynomial(std::move(term)) * (has_atom ? bound : scale));
  }
  return IsNeverNegative(scaled);
} catch (const Polynomial::Overflow&) {
  return false;
}

int64_t Algebra::ExampleOf(const Polynomial& p) const {
  // Past this check no partial sum or product overflows.
  double magnitude = 0;
  for (const auto& [monomial, coefficient] : p.terms()) {
    double product = std::abs(static_cast<double>(coefficient));
    for (const int number : monomial)
      product *= static_cast<double>(std::max<int64_t>(atoms_[number].example, 1));
    magnitude += product;
  }
  if (magnitude > 0x1p61) throw Polynomial::Overflow();
  return p.Evaluate<int64_t>([&](int number) { return atoms_[number].example; });
}

double Algebra::EstimateOf(const Polynomial& p) const {
  return p.Evaluate<double>([&](int number) { return atoms_[number].estimate; });
}

double Algebra::AtHugeSizes(const Polynomial& p, int doubled) const {
  return p.Evaluate<double>([&](int number) {
    const Atom& atom = atoms_[number];
    if (atom.kind == Atom::kSymbol) return number == doubled ? 2 * kHugeSize : kHugeSize;
    return Combined(atom.kind, AtHugeSizes(atom.a, doubled), AtHugeSizes(atom.b, doubled));
  });
}

Growth Algebra::GrowthOf(const Polynomial& p) const {
  // A product of dozens of symbols may overflow, and a difference of two be NaN.
  const auto value = [&](int doubled) {
    return std::fmax(1, std::fmin(AtHugeSizes(p, doubled), 1e300));
  };
  Growth growth = {.magnitude = value(-1)};
  for (const int symbol : SymbolsOf(p)) {
    if (const int64_t rate = std::llround(100 * value(symbol) / growth.magnitude) - 100; rate != 0)
      growth.rates[symbol] = rate;
  }
  return growth;
}

std::string Algebra::ToString(const Polynomial& p) const {
  const auto text_of = [&](const Atom& atom) {
    if (atom.kind == Atom::kSymbol) return atom.name;
    if (atom.kind == Atom::kQuotient)
      return "((" + ToString(atom.a) + ") / (" + ToString(atom.b) + "))";
    return (atom.kind == Atom::kSmaller ? "min(" : "max(") + ToString(atom.a) + ", " +
           ToString(atom.b) + ")";
  };
  std::string text;
  for (auto term = p.terms().rbegin(); term != p.terms().rend(); ++term) {
    const auto& [monomial, coefficient] = *term;
    if (text.empty() && coefficient < 0) text = "-";
    if (term != p.terms().rbegin()) text += coefficient < 0 ? " - " : " + ";
    const bool shows_coefficient = monomial.empty() || std::abs(coefficient) != 1;
    if (shows_coefficient) text += std::to_string(std::abs(coefficient));
    for (size_t i = monomial.size(); i-- > 0;)
      text += (shows_coefficient || i + 1 < monomial.size() ? " * " : "") +
              text_of(atoms_[monomial[i]]);
  }
  return text.empty() ? "0" : text;
}

}  // namespace sluice::symbolic
