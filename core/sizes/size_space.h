#pragma once

#include <deque>
#include <map>
#include <mutex>
#include <set>
#include <string>

#include "core/sizes/algebra.h"
#include "core/sizes/size.h"
#include "core/sizes/size_program.h"

namespace sluice::symbolic {

class SizeSpace;

struct Expression {
  SizeSpace* space;
  int64_t id;  // From 1.
  Polynomial polynomial;
  int64_t example;
  // What it comes to, as of so many of the space's replacements.
  mutable Size resolved;
  mutable size_t replacements_seen;
};

// The symbols of one compilation, and all that it has assumed of them. It must outlive its sizes.
// Safe to use from several threads.
class SizeSpace {
 public:
  SizeSpace() = default;
  SizeSpace(const SizeSpace&) = delete;
  SizeSpace& operator=(const SizeSpace&) = delete;

  // The next of the feeds' sizes. It is a new symbol if it `is_open`, unless it is 0 or 1. All must
  // be added before any is used.
  Size AddInput(std::string name, int64_t example, bool is_open);

  // Whether any symbol is left.
  bool is_open() const;
  // It moves whenever a symbol is pinned, or found to equal an expression of others.
  size_t replacements() const;

  // Whoever reads sizes from now on, for `first_to_pin`.
  void set_reader(const void* reader) { reader_ = reader; }
  // Null if nothing has been pinned.
  const void* first_to_pin() const { return first_to_pin_; }

  // Goes back to the guards that it had then, for a `SizeProgramBuilder`. Its sizes are of no more
  // use.
  void ForgetSinceFirstPin();

  // An expression's number, for holding it in IR, and back.
  static int64_t NumberOf(Size size) { return size.key().first; }
  Size Numbered(int64_t number) const;

  // The operations on sizes come here unless all their operands are constants.
  static SizeSpace* Of(Size a, Size b = 0);
  Size Resolve(Size size);
  int64_t Pin(Size size);
  Size Add(Size a, Size b);
  Size Multiply(Size a, Size b);
  Size Apply(Atom::Kind kind, Size a, Size b);
  bool Less(Size a, Size b);
  bool Equal(Size a, Size b);
  bool AlwaysLess(Size a, Size b);
  std::optional<Size> ExactQuotient(Size a, Size b);
  Size CommonFactor(Size a, Size b);
  double Estimate(Size size);
  // For a schedule that is worth a program for each of a few ranges of `size`. It guards the range,
  // and gives a usual value in it. If `size` is a symbol, that is its estimate from now on.
  static int64_t Classify(Size size);
  static Growth GrowthOf(Size size);
  std::string ToString(Size size);

 private:
  friend class SizeProgramBuilder;
  using Guard = std::pair<SizeProgram::Op, Polynomial>;

  // These need the lock.
  Polynomial PolynomialOf(Size size);
  Size Intern(const Polynomial& p);
  void PinSymbolsOf(const Polynomial& p);
  void Equate(Polynomial zero);
  bool Solve(const Polynomial& zero);
  bool FixRemainder(const Polynomial& p);
  void Replace(int symbol, const Polynomial& replacement);
  // What `compute` gives. If that overflows, the operands are pinned, and there is nothing.
  template <typename Compute>
  auto UnlessOverflowing(Size a, Size b, const Compute& compute);

  mutable std::recursive_mutex mutex_;
  Algebra algebra_;
  size_t inputs_ = 0;       // They are the first atoms.
  std::vector<int> parts_;  // The other symbols.
  std::deque<Expression> expressions_;
  std::map<Polynomial, const Expression*> interned_;
  std::map<int, Polynomial> replacements_;
  std::set<Guard> guards_;
  std::optional<std::pair<std::map<int, Polynomial>, std::set<Guard>>> before_first_pin_;
  const void* reader_ = nullptr;
  const void* first_to_pin_ = nullptr;
};

}  // namespace sluice::symbolic
