#include "compiler/codegen/index.h"

#include <algorithm>
#include <optional>
#include <ranges>

namespace sluice::codegen {
namespace {

// For an `a` that is not below -1, as the bounds of an empty loop's index are.
Size FloorQuotient(Size a, Size divisor) {
  const std::optional<Size> exact = ExactQuotient(a + 1, divisor);
  return (exact ? *exact : CeilDiv(a + 1, divisor)) - 1;
}

// x = quotient * divisor + rest, moving all that can be moved into the quotient.
struct Split {
  Index quotient;
  Index rest;  // It is never negative. If all is constant, its least value is below the divisor.

  Split(const Index& x, Size divisor) : rest(x.constant()) {
    for (const auto& [term, coefficient] : x.parts()) {
      if (const std::optional<Size> share = ExactQuotient(coefficient, divisor)) {
        quotient = quotient + Index(term, *share);
      } else {
        rest = rest + Index(term, coefficient);
      }
    }
    const Size whole = WholeDivisorsIn(rest.low(), divisor);
    quotient = quotient + whole;
    rest = rest - (whole * divisor);
  }

 private:
  static Size WholeDivisorsIn(Size low, Size divisor) {
    if (const std::optional<Size> exact = ExactQuotient(low, divisor)) return *exact;
    // To ask for the sign of 5 - width would give narrow images a program of their own.
    if (!AlwaysLess(low, 0) && !AlwaysLess(-1, low) && AlwaysLess(-divisor - 1, low) &&
        !divisor.is_constant())
      return -1;
    if (low < 0) return -CeilDiv(-low, divisor);
    if (divisor.is_constant()) return low / divisor;
    // The most that every run has, which is no more than the example has.
    const auto counts = std::views::iota(int64_t{1}, (low.example() / divisor.example()) + 1);
    const int64_t whole =
        std::ranges::partition_point(
            counts, [&](int64_t count) { return AlwaysLess((count * divisor) - 1, low); }) -
        counts.begin();
    // A constant that is left, such as an unrolled step, is below the divisor if its loop runs.
    const Size left = low - (whole * divisor);
    return left.is_constant() || AlwaysLess(left, divisor) ? whole : 0;
  }
};

// The largest factor of `divisor` by which `x` divides without a division being left. This is what
// takes a vector's lane out of (16 * i + lane) / 48.
Size ExactFactor(const Index& x, Size divisor) {
  Sizes coefficients;
  for (const auto& [term, coefficient] : x.parts())
    coefficients.push_back(coefficient < 0 ? -coefficient : coefficient);
  std::ranges::sort(coefficients, std::greater(), Estimate);
  Size factor = divisor;
  for (const Size coefficient : coefficients) {
    factor = CommonFactor(factor, coefficient);
    if (Same(factor, 1) || AlwaysLess(Split(x, factor).rest.high(), factor)) return factor;
  }
  return 1;
}

// The remainder that `x` is, if its divisor is a multiple of `divisor`.
const Term* AsWiderRemainder(const Index& x, Size divisor) {
  const Term* term = x.AsTerm();
  return term != nullptr && term->kind == Term::kRemainder && ExactQuotient(term->divisor, divisor)
             ? term
             : nullptr;
}

IndexContext& ContextOf(const Index& x) { return *x.parts().front().term->context; }

// Joins the remainder `part` of `sum` with the digit above it, if that is there too.
std::optional<Index> JoinDigits(const Index& sum, const Index::Part& part) {
  const Index& whole = part.term->dividend;
  const Size base = part.term->divisor;
  const auto holds = [&](const Index& upper) {
    return !upper.parts().empty() && std::ranges::all_of(upper.parts(), [&](const Index::Part& p) {
      return Same(sum.CoefficientOf(p.term), p.coefficient * part.coefficient * base);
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
  return std::pair(term->id, coefficient.key()) <=>
         std::pair(other.term->id, other.coefficient.key());
}

std::strong_ordering Index::operator<=>(const Index& other) const {
  const std::strong_ordering order = parts_ <=> other.parts_;
  return order != 0 ? order : constant_.key() <=> other.constant_.key();
}

const Term* Index::AsTerm() const {
  return Same(constant_, 0) && parts_.size() == 1 && Same(parts_[0].coefficient, 1) ? parts_[0].term
                                                                                    : nullptr;
}

Size Index::CoefficientOf(const Term* term) const {
  const auto part = std::ranges::find(parts_, term, &Part::term);
  return part != parts_.end() ? part->coefficient : Size();
}

bool Index::Uses(const Term* term) const {
  return std::ranges::any_of(parts_, [&](const Part& part) {
    return part.term == term || part.term->dividend.Uses(term);
  });
}

Size Index::low() const {
  Size sum = constant_;
  for (const auto& [term, coefficient] : parts_)
    sum += coefficient * (coefficient > 0 ? term->low : term->high);
  return sum;
}

Size Index::high() const {
  Size sum = constant_;
  for (const auto& [term, coefficient] : parts_)
    sum += coefficient * (coefficient > 0 ? term->high : term->low);
  return sum;
}

int Index::lanes() const {
  int lanes = 1;
  for (const Part& part : parts_) lanes = std::max(lanes, part.term->lanes);
  return lanes;
}

const Term* Index::partial_lane() const {
  for (const Part& part : parts_) {
    if (part.term->is_partial) return part.term;
    if (const Term* inner = part.term->dividend.partial_lane()) return inner;
  }
  return nullptr;
}

Index operator+(const Index& a, const Index& b) {
  Index sum = a;
  sum.constant_ += b.constant_;
  for (const Index::Part& part : b.parts_) {
    const auto place = std::ranges::lower_bound(sum.parts_, part.term->id, {},
                                                [](const Index::Part& p) { return p.term->id; });
    if (place == sum.parts_.end() || place->term != part.term) {
      sum.parts_.insert(place, part);
    } else if (place->coefficient += part.coefficient; Same(place->coefficient, 0)) {
      sum.parts_.erase(place);
    }
  }
  return sum;
}

Index operator*(const Index& a, Size factor) {
  if (Same(factor, 0)) return 0;
  Index product = a;
  product.constant_ *= factor;
  for (Index::Part& part : product.parts_) part.coefficient *= factor;
  return product;
}

Index operator/(const Index& a, Size divisor) {
  const auto [quotient, rest] = Split(a, divisor);
  if (rest.parts().empty()) return quotient + (rest.constant() / divisor);
  if (AlwaysLess(rest.high(), divisor)) return quotient;
  if (const Size factor = ExactFactor(rest, divisor); !Same(factor, 1)) {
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

Index operator%(const Index& a, Size divisor) {
  Index rest = Split(a, divisor).rest;
  if (rest.parts().empty()) return rest.constant() % divisor;
  if (AlwaysLess(rest.high(), divisor)) return rest;
  if (const Size factor = ExactFactor(rest, divisor); !Same(factor, 1)) {
    const auto [upper, lower] = Split(rest, factor);
    return (upper % (divisor / factor) * factor) + lower;
  }
  if (const Term* inner = AsWiderRemainder(rest, divisor)) return inner->dividend % divisor;
  return ContextOf(rest).Division(Term::kRemainder, rest, divisor);
}

Index IndexContext::Variable(Size low, Size high, int lanes) {
  return Index(Add({.kind = Term::kVariable, .low = low, .high = high, .lanes = lanes}));
}

Position IndexContext::Variables(const Sizes& extents) {
  Position variables;
  for (const Size extent : extents)
    variables.push_back(!AlwaysLess(extent, 2) ? Variable(0, extent - 1) : Index());
  return variables;
}

Index IndexContext::Lane(int width) {
  if (width == 1) return 0;
  const Term*& term = shared_[{Term::kLane, width, Index()}];
  if (term == nullptr)
    term = Add({.kind = Term::kLane, .low = 0, .high = width - 1, .lanes = width});
  return Index(term);
}

Index IndexContext::PartialLane(int width, Size count) {
  return Index(
      Add({.kind = Term::kLane, .low = 0, .high = count - 1, .lanes = width, .is_partial = true}));
}

Index IndexContext::Division(Term::Kind kind, const Index& dividend, Size divisor) {
  const Term*& term = shared_[{kind, divisor, dividend}];
  if (term == nullptr) {
    const bool is_quotient = kind == Term::kQuotient;
    term = Add({.kind = kind,
                .low = is_quotient && divisor.is_constant() ? dividend.low() / divisor : Size(),
                .high = is_quotient ? FloorQuotient(dividend.high(), divisor) : divisor - 1,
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

Index Linearize(std::span<const Index> position, const Sizes& sizes) {
  Index offset;
  for (size_t axis = 0; axis < sizes.size(); ++axis)
    offset = (offset * sizes[axis]) + position[axis];
  return JoinAllDigits(offset);
}

Position Delinearize(Index offset, const Sizes& sizes) {
  Position position(sizes.size());
  const size_t outermost =
      std::ranges::find_if(sizes, [](Size size) { return !AlwaysLess(size, 2); }) - sizes.begin();
  for (size_t axis = sizes.size(); axis-- > outermost;) {
    position[axis] = axis == outermost ? offset : offset % sizes[axis];
    if (axis > outermost) offset = offset / sizes[axis];
  }
  return position;
}

std::string ToString(const Index& index) {
  std::string text;
  for (const auto& [term, coefficient] : index.parts()) {
    if (!text.empty()) text += " + ";
    if (!Same(coefficient, 1)) text += ExpressionText(coefficient) + " * ";
    if (term->is_division()) {
      const std::string dividend = ToString(term->dividend);
      text += "(" + (term->dividend.AsTerm() != nullptr ? dividend : "(" + dividend + ")") +
              (term->kind == Term::kQuotient ? " / " : " % ") + ExpressionText(term->divisor) + ")";
    } else {
      text += term->kind == Term::kLane ? "lane" : "v" + std::to_string(term->id);
    }
  }
  if (text.empty()) return ExpressionText(index.constant());
  return Same(index.constant(), 0) ? text : text + " + " + ExpressionText(index.constant());
}

}  // namespace sluice::codegen
