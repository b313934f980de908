#include "core/sizes/size_program_builder.h"

#include <algorithm>
#include <numeric>

namespace sluice::symbolic {

using Op = SizeProgram::Op;

SizeProgramBuilder::SizeProgramBuilder(SizeSpace& space)
    : space_(space), program_{.inputs = static_cast<int64_t>(space.inputs_)} {}

int64_t SizeProgramBuilder::EntryOf(Size size) {
  if (size.is_constant()) return Append(Op::kConstant, size.example());
  const std::scoped_lock lock(space_.mutex_);
  return EntryOf(space_.PolynomialOf(size));
}

std::vector<int64_t> SizeProgramBuilder::EntriesOf(const Sizes& sizes) {
  std::vector<int64_t> entries;
  for (const Size size : sizes) entries.push_back(EntryOf(size));
  return entries;
}

SizeProgram SizeProgramBuilder::Finish() && {
  const std::scoped_lock lock(space_.mutex_);
  std::vector<int> symbols(program_.inputs);
  std::iota(symbols.begin(), symbols.end(), 0);
  // The space may have forgotten why it made some.
  std::ranges::copy_if(space_.parts_, std::back_inserter(symbols), [&](int part) {
    return space_.replacements_.contains(space_.algebra_.atom(part).whole);
  });
  for (const int symbol : symbols) {
    const Polynomial given = Polynomial::OfAtom(symbol);
    const auto replacement = space_.replacements_.find(symbol);
    if (replacement != space_.replacements_.end())
      Append(Op::kRequireZero, EntryOf(given - replacement->second));
    if (space_.algebra_.atom(symbol).example >= Algebra::kSmallestOpenSize)
      Append(Op::kRequireNotNegative, EntryOf(given - Algebra::kSmallestOpenSize));
  }
  for (const auto& [requirement, expression] : space_.guards_) {
    // Many have become the same, or constant, as symbols were replaced.
    const Polynomial left = space_.algebra_.Substitute(expression, space_.replacements_);
    if (!left.is_constant()) Append(requirement, EntryOf(left));
  }
  return std::move(program_);
}

int64_t SizeProgramBuilder::EntryOf(const Polynomial& p) {
  std::optional<int64_t> sum;
  for (const auto& [monomial, coefficient] : p.terms()) {
    std::optional<int64_t> product;
    if (coefficient != 1 || monomial.empty()) product = Append(Op::kConstant, coefficient);
    for (const int atom : monomial)
      product = product ? Append(Op::kMultiply, *product, EntryOfAtom(atom)) : EntryOfAtom(atom);
    sum = sum ? Append(Op::kAdd, *sum, product.value()) : product;
  }
  return sum ? *sum : Append(Op::kConstant, 0);
}

int64_t SizeProgramBuilder::EntryOfAtom(int number) {
  const Atom& atom = space_.algebra_.atom(number);
  if (atom.kind == Atom::kSymbol && atom.whole < 0) return number;
  if (atom.kind == Atom::kSymbol) {
    const int64_t whole = EntryOfAtom(atom.whole);
    return Append(Op::kDivide, whole, Append(Op::kConstant, atom.divisor));
  }
  const Op extreme = atom.kind == Atom::kSmaller ? Op::kSmaller : Op::kLarger;
  const int64_t a = EntryOf(atom.a);
  return Append(atom.kind == Atom::kQuotient ? Op::kDivide : extreme, a, EntryOf(atom.b));
}

int64_t SizeProgramBuilder::Append(Op op, int64_t a, int64_t b) {
  const auto [entry, is_new] =
      entries_.try_emplace({op, a, b}, program_.inputs + std::ssize(program_.instructions));
  if (is_new) program_.instructions.push_back({op, a, b});
  return entry->second;
}

}  // namespace sluice::symbolic
