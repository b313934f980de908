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

namespace sluice::codegen {

class IndexContext;
struct Term;

// constant + Σ coefficient * term.
class Index {
 public:
  struct Part {
    const Term* term;
    int64_t coefficient;

    bool operator==(const Part&) const = default;
    std::strong_ordering operator<=>(const Part& other) const;
  };

  Index(int64_t constant = 0) : constant_(constant) {}
  explicit Index(const Term* term, int64_t coefficient = 1) : parts_{{term, coefficient}} {}

  const std::vector<Part>& parts() const { return parts_; }
  int64_t constant() const { return constant_; }
  bool is_constant() const { return parts_.empty(); }
  // The term, if the index is nothing else.
  const Term* AsTerm() const;
  int64_t CoefficientOf(const Term* term) const;
  // Whether it depends on the term at all, perhaps through a division.
  bool Uses(const Term* term) const;

  // It always lies in [low, high].
  int64_t low() const;
  int64_t high() const;
  // How many values it has at once: 1, or the width of the vector along which it varies.
  int lanes() const;

  friend Index operator+(const Index& a, const Index& b);
  friend Index operator*(const Index& a, int64_t factor);
  friend Index operator-(const Index& a, const Index& b) { return a + (b * -1); }
  // These round down. The divisor must be positive.
  friend Index operator/(const Index& a, int64_t divisor);
  friend Index operator%(const Index& a, int64_t divisor);

  auto operator<=>(const Index&) const = default;

 private:
  std::vector<Part> parts_;  // In order of the terms' ids, with no zero coefficient.
  int64_t constant_ = 0;
};

struct Term {
  enum Kind : uint8_t { kVariable, kLane, kQuotient, kRemainder };

  Kind kind;
  int64_t low;
  int64_t high;
  int lanes = 1;
  Index dividend;  // Of a quotient or a remainder. It is never negative.
  int64_t divisor = 0;
  int id = 0;
  IndexContext* context = nullptr;

  bool is_division() const { return kind == kQuotient || kind == kRemainder; }
};

// Owns terms, and makes equal ones identical.
class IndexContext {
 public:
  // A new unknown in [low, high]. With `lanes`, a vector of them.
  Index Variable(int64_t low, int64_t high, int lanes = 1);
  // The vector 0, 1, ..., width - 1.
  Index Lane(int width);
  // Unsimplified; for the operators.
  Index Division(Term::Kind kind, const Index& dividend, int64_t divisor);

 private:
  const Term* Add(Term term);

  std::deque<Term> terms_;
  std::map<std::tuple<Term::Kind, int64_t, Index>, const Term*> shared_;
};

// One index for each axis of a tensor.
using Position = std::vector<Index>;

// Between positions and row-major offsets.
Index Linearize(std::span<const Index> position, std::span<const int64_t> dims);
Position Delinearize(Index offset, std::span<const int64_t> dims);

// "2 * v0 + (v1 / 4) + 3".
std::string ToString(const Index& index);

}  // namespace sluice::codegen
