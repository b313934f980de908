#include "compiler/codegen/index.h"

#include <algorithm>
#include <numeric>
#include <optional>

namespace sluice::codegen {
namespace {

// x = quotient * divisor + rest, moving all that can be moved into the quotient.
struct Split {
  Index quotient;
  Index rest;  // Its least value is in [0, divisor).

  Split(const Index& x, int64_t divisor) : rest(x.constant()) {
    for (const auto& [term, coefficient] : x.parts()) {
      if (coefficient % divisor == 0) {
        quotient = quotient + Index(term, coefficient / divisor);
      } else {
        rest = rest + Index(term, coefficient);
      }
    }
    const int64_t low = rest.low();
    const int64_t whole = (low / divisor) - (low % divisor < 0 ? 1 : 0);
    quotient = quotient + whole;
    rest = rest - (whole * divisor);
  }
};

// The largest factor of `divisor` by which `x` divides without a division being left. This is what
// takes a vector's lane out of (16 * i + lane) / 48.
int64_t ExactFactor(const Index& x, int64_t divisor) {
  std::vector<int64_t> coefficients;
  for (const Index::Part& part : x.parts()) coefficients.push_back(std::abs(part.coefficient));
  std::ranges::sort(coefficients, std::greater());
  int64_t factor = divisor;
  for (const int64_t coefficient : coefficients) {
    factor = std::gcd(factor, coefficient);
    if (factor == 1 || Split(x, factor).rest.high() < factor) return factor;
  }
  return 1;
}

// The remainder that `x` is, if its divisor is a multiple of `divisor`.
const Term* AsWiderRemainder(const Index& x, int64_t divisor) {
  const Term* term = x.AsTerm();
  return term != nullptr && term->kind == Term::kRemainder && term->divisor % divisor == 0
             ? term
             : nullptr;
}

IndexContext& ContextOf(const Index& x) { return *x.parts().front().term->context; }

// Joins the remainder `part` of `sum` with the digit above it, if that is there too.
std::optional<Index> JoinDigits(const Index& sum, const Index::Part& part) {
  const Index& whole = part.term->dividend;
  const int64_t base = part.term->divisor;
  const auto holds = [&](const Index& upper) {
    return !upper.is_constant() && std::ranges::all_of(upper.parts(), [&](const Index::Part& p) {
      return sum.CoefficientOf(p.term) == p.coefficient * part.coefficient * base;
    });
  };
  const auto replaced = [&](const Index& upper, const Index& joined) {
    return sum + ((joined - Index(part.term) - (upper * base)) * part.coefficient);
  };
  const Index above = whole / base;
  if (holds(above)) return replaced(above, whole);
  for (const auto& [term, coefficient] : sum.parts()) {
    if (term->kind == Term::kRemainder && holds(Index(term)) &&
        above % term->divisor == Index(term)) {
      return replaced(Index(term), whole % (base * term->divisor));
    }
  }
  return std::nullopt;
}

Index JoinAllDigits(Index sum) {
  // Bounded, as a join may in theory simplify back into what it joined.
  for (size_t joins = 2 * sum.parts().size(); joins > 0; --joins) {
    std::optional<Index> joined;
    for (const Index::Part& part : sum.parts()) {
      if (!joined && part.term->kind == Term::kRemainder) joined = JoinDigits(sum, part);
    }
    if (!joined) break;
    sum = *joined;
  }
  return sum;
}

}  // namespace

std::strong_ordering Index::Part::operator<=>(const Part& other) const {
  return std::tie(term->id, coefficient) <=> std::tie(other.term->id, other.coefficient);
}

const Term* Index::AsTerm() const {
  return constant_ == 0 && parts_.size() == 1 && parts_[0].coefficient == 1 ? parts_[0].term
                                                                            : nullptr;
}

int64_t Index::CoefficientOf(const Term* term) const {
  const auto part = std::ranges::find(parts_, term, &Part::term);
  return part != parts_.end() ? part->coefficient : 0;
}

bool Index::Uses(const Term* term) const {
  return std::ranges::any_of(parts_, [&](const Part& part) {
    return part.term == term || part.term->dividend.Uses(term);
  });
}

int64_t Index::low() const {
  int64_t sum = constant_;
  for (const auto& [term, coefficient] : parts_)
    sum += coefficient * (coefficient > 0 ? term->low : term->high);
  return sum;
}

int64_t Index::high() const {
  int64_t sum = constant_;
  for (const auto& [term, coefficient] : parts_)
    sum += coefficient * (coefficient > 0 ? term->high : term->low);
  return sum;
}

int Index::lanes() const {
  int lanes = 1;
  for (const Part& part : parts_) lanes = std::max(lanes, part.term->lanes);
  return lanes;
}

Index operator+(const Index& a, const Index& b) {
  Index sum = a;
  sum.constant_ += b.constant_;
  for (const Index::Part& part : b.parts_) {
    const auto place = std::ranges::lower_bound(sum.parts_, part.term->id, {},
                                                [](const Index::Part& p) { return p.term->id; });
    if (place == sum.parts_.end() || place->term != part.term) {
      sum.parts_.insert(place, part);
    } else if (place->coefficient += part.coefficient; place->coefficient == 0) {
      sum.parts_.erase(place);
    }
  }
  return sum;
}

Index operator*(const Index& a, int64_t factor) {
  if (factor == 0) return 0;
  Index product = a;
  product.constant_ *= factor;
  for (Index::Part& part : product.parts_) part.coefficient *= factor;
  return product;
}

Index operator/(const Index& a, int64_t divisor) {
  const auto [quotient, rest] = Split(a, divisor);
  if (rest.high() < divisor) return quotient;
  if (const int64_t factor = ExactFactor(rest, divisor); factor > 1) {
    return quotient + (Split(rest, factor).quotient / (divisor / factor));
  }
  if (const Term* inner = (rest - rest.constant()).AsTerm();
      inner != nullptr && inner->kind == Term::kQuotient) {
    return quotient +
           ((inner->dividend + (rest.constant() * inner->divisor)) / (inner->divisor * divisor));
  }
  if (const Term* inner = AsWiderRemainder(rest, divisor)) {
    return quotient + (inner->dividend / divisor % (inner->divisor / divisor));
  }
  return quotient + ContextOf(rest).Division(Term::kQuotient, rest, divisor);
}

Index operator%(const Index& a, int64_t divisor) {
  Index rest = Split(a, divisor).rest;
  if (rest.high() < divisor) return rest;
  if (const int64_t factor = ExactFactor(rest, divisor); factor > 1) {
    const auto [upper, lower] = Split(rest, factor);
    return (upper % (divisor / factor) * factor) + lower;
  }
  if (const Term* inner = AsWiderRemainder(rest, divisor)) return inner->dividend % divisor;
  return ContextOf(rest).Division(Term::kRemainder, rest, divisor);
}

Index IndexContext::Variable(int64_t low, int64_t high, int lanes) {
  return Index(Add({.kind = Term::kVariable, .low = low, .high = high, .lanes = lanes}));
}

Index IndexContext::Lane(int width) {
  if (width == 1) return 0;
  const Term*& term = shared_[{Term::kLane, width, Index()}];
  if (term == nullptr)
    term = Add({.kind = Term::kLane, .low = 0, .high = width - 1, .lanes = width});
  return Index(term);
}

Index IndexContext::Division(Term::Kind kind, const Index& dividend, int64_t divisor) {
  const Term*& term = shared_[{kind, divisor, dividend}];
  if (term == nullptr) {
    const bool is_quotient = kind == Term::kQuotient;
    term = Add({.kind = kind,
                .low = is_quotient ? dividend.low() / divisor : 0,
                .high = is_quotient ? dividend.high() / divisor : divisor - 1,
                .lanes = dividend.lanes(),
                .dividend = dividend,
                .divisor = divisor});
  }
  return Index(term);
}

const Term* IndexContext::Add(Term term) {
  term.id = static_cast<int>(terms_.size());
  term.context = this;
  return &terms_.emplace_back(std::move(term));
}

Index Linearize(std::span<const Index> position, std::span<const int64_t> dims) {
  Index offset;
  for (size_t axis = 0; axis < dims.size(); ++axis) offset = (offset * dims[axis]) + position[axis];
  return JoinAllDigits(offset);
}

Position Delinearize(Index offset, std::span<const int64_t> dims) {
  Position position(dims.size());
  const size_t outermost =
      std::ranges::find_if(dims, [](int64_t size) { return size > 1; }) - dims.begin();
  for (size_t axis = dims.size(); axis-- > outermost;) {
    position[axis] = axis == outermost ? offset : offset % dims[axis];
    if (axis > outermost) offset = offset / dims[axis];
  }
  return position;
}

std::string ToString(const Index& index) {
  std::string text;
  for (const auto& [term, coefficient] : index.parts()) {
    if (!text.empty()) text += " + ";
    if (coefficient != 1) text += std::to_string(coefficient) + " * ";
    if (term->is_division()) {
      const std::string dividend = ToString(term->dividend);
      text += "(" + (term->dividend.AsTerm() != nullptr ? dividend : "(" + dividend + ")") +
              (term->kind == Term::kQuotient ? " / " : " % ") + std::to_string(term->divisor) + ")";
    } else {
      text += term->kind == Term::kLane ? "lane" : "v" + std::to_string(term->id);
    }
  }
  if (text.empty()) return std::to_string(index.constant());
  return index.constant() == 0 ? text : text + " + " + std::to_string(index.constant());
}

}  // namespace sluice::codegen
