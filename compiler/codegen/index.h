// Symbolic positions. Views compose as arithmetic on these, and simplification by ranges undoes
// most of it again: when a reshape's divisions cancel, a load is seen to be contiguous.

#pragma once

#include <compare>
#include <cstdint>
#include <deque>
#include <map>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "core/sizes/names.h"

namespace sluice::codegen {

class IndexContext;
struct Term;

// constant + Σ coefficient * term. The constant and the coefficients may be open sizes.
class Index {
 public:
  struct Part {
    const Term* term;
    Size coefficient;

    bool operator==(const Part& other) const { return std::is_eq(*this <=> other); }
    std::strong_ordering operator<=>(const Part& other) const;
  };

  Index() = default;
  Index(symbolic::Integer auto constant) : constant_(constant) {}
  explicit Index(const Term* term, Size coefficient = 1) : parts_{{term, coefficient}} {}

  const std::vector<Part>& parts() const { return parts_; }
  Size constant() const { return constant_; }
  // Whether it is known when compiling.
  bool is_constant() const { return parts_.empty() && constant_.is_constant(); }
  // The term, if the index is nothing else.
  const Term* AsTerm() const;
  Size CoefficientOf(const Term* term) const;
  // Whether it depends on the term at all, perhaps through a division.
  bool Uses(const Term* term) const;

  // It always lies in [low, high].
  Size low() const;
  Size high() const;
  // How many values it has at once: 1, or the width of the vector along which it varies.
  int lanes() const;
  // The `PartialLane` that it varies along, or null.
  const Term* partial_lane() const;

  friend Index operator+(const Index& a, const Index& b);
  friend Index operator*(const Index& a, Size factor);
  friend Index operator-(const Index& a, const Index& b) { return a + (b * -1); }
  // These round down. The divisor must be positive.
  friend Index operator/(const Index& a, Size divisor);
  friend Index operator%(const Index& a, Size divisor);

  // By how they are written.
  std::strong_ordering operator<=>(const Index& other) const;
  bool operator==(const Index& other) const { return std::is_eq(*this <=> other); }

 private:
  std::vector<Part> parts_;  // In order of the terms' ids, with no zero coefficient.
  Size constant_;
};

struct Term {
  enum Kind : uint8_t { kVariable, kLane, kQuotient, kRemainder };

  Kind kind;
  Size low;
  Size high;
  int lanes = 1;
  Index dividend;  // Of a quotient or a remainder. It is never negative.
  Size divisor;
  bool is_partial = false;  // Of a lane: whether those above `high` are masked off.
  int id = 0;
  IndexContext* context = nullptr;

  bool is_division() const { return kind == kQuotient || kind == kRemainder; }
};

// Owns terms, and makes equal ones identical.
class IndexContext {
 public:
  // A new unknown in [low, high]. With `lanes`, a vector of them.
  Index Variable(Size low, Size high, int lanes = 1);
  // One in [0, extent) for each, or zero where there is no other value.
  std::vector<Index> Variables(const Sizes& extents);
  // The vector 0, 1, ..., width - 1.
  Index Lane(int width);
  // The same, of which only the first `count` lanes are in use. Memory is not touched for the
  // others.
  Index PartialLane(int width, Size count);
  // Unsimplified; for the operators.
  Index Division(Term::Kind kind, const Index& dividend, Size divisor);

 private:
  const Term* Add(Term term);

  std::deque<Term> terms_;
  std::map<std::tuple<Term::Kind, Index, Index>, const Term*> shared_;
};

// One index for each axis of a tensor.
using Position = std::vector<Index>;

// Between positions and row-major offsets.
Index Linearize(std::span<const Index> position, const Sizes& sizes);
Position Delinearize(Index offset, const Sizes& sizes);

// "2 * v0 + (v1 / 4) + 3".
std::string ToString(const Index& index);

}  // namespace sluice::codegen
