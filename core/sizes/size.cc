#include "core/sizes/size.h"

#include <algorithm>
#include <numeric>

#include "core/sizes/size_space.h"

namespace sluice::symbolic {
namespace {

// Whether it is written as that number. Most arithmetic on positions is with 0 and 1.
bool Is(Size size, int64_t number) {
  return size.example() == number && SizeSpace::Of(size) == nullptr;
}

uint64_t Bits(Size constant) { return static_cast<uint64_t>(constant.example()); }

}  // namespace

int64_t Size::Pin() const { return expression_->space->Pin(*this); }

Size Size::Resolve() const { return expression_->space->Resolve(*this); }

std::pair<int64_t, int64_t> Size::key() const {
  return {expression_ != nullptr ? expression_->id : 0, example_};
}

bool operator==(const Sizes& a, const Sizes& b) {
  // If they differ, one guard is enough, and the sizes that agree by chance stay apart.
  if (a.size() != b.size()) return false;
  const auto [left, right] = std::ranges::mismatch(a, b, {}, &Size::example, &Size::example);
  if (left != a.end()) return *left == *right;
  return std::equal(a.begin(), a.end(), b.begin(), detail::Equal);
}

// Constants wrap.
Size detail::Add(Size a, Size b) {
  SizeSpace* space = SizeSpace::Of(a, b);
  if (space == nullptr) return Bits(a) + Bits(b);
  if (Is(a, 0) || Is(b, 0)) return Is(a, 0) ? b : a;
  return space->Add(a, b);
}

Size detail::Multiply(Size a, Size b) {
  SizeSpace* space = SizeSpace::Of(a, b);
  if (space == nullptr || Is(a, 0) || Is(b, 0)) return Bits(a) * Bits(b);
  if (Is(a, 1) || Is(b, 1)) return Is(a, 1) ? b : a;
  return space->Multiply(a, b);
}

Size detail::Divide(Size a, Size b) {
  SizeSpace* space = SizeSpace::Of(a, b);
  if (space == nullptr) return a.example() / b.example();
  if (Is(b, 1)) return a;
  if (b < 0) return -Divide(a, -b);
  if (const std::optional<Size> exact = ExactQuotient(a, b)) return *exact;
  return a < 0 ? -Divide(-a, b) : space->Apply(Atom::kQuotient, a, b);
}

bool detail::Less(Size a, Size b) {
  SizeSpace* space = SizeSpace::Of(a, b);
  return space != nullptr ? space->Less(a, b) : a.example() < b.example();
}

bool detail::Equal(Size a, Size b) {
  SizeSpace* space = SizeSpace::Of(a, b);
  return space != nullptr ? space->Equal(a, b) : a.example() == b.example();
}

bool Same(Size a, Size b) {
  return a.example() == b.example() &&
         (a.key() == b.key() || a.Resolved().key() == b.Resolved().key());
}

bool Same(std::span<const Size> a, std::span<const Size> b) {
  return std::ranges::equal(a, b, [](Size left, Size right) { return Same(left, right); });
}

bool AlwaysLess(Size a, Size b) {
  SizeSpace* space = SizeSpace::Of(a, b);
  return space != nullptr ? space->AlwaysLess(a, b) : a.example() < b.example();
}

std::optional<Size> ExactQuotient(Size a, Size b) {
  if (b.example() == 0 || a.example() % b.example() != 0) return std::nullopt;
  SizeSpace* space = SizeSpace::Of(a, b);
  if (space == nullptr) return a.example() / b.example();
  return Is(b, 1) ? a : space->ExactQuotient(a, b);
}

Size CommonFactor(Size a, Size b) {
  SizeSpace* space = SizeSpace::Of(a, b);
  if (space == nullptr) return std::gcd(a.example(), b.example());
  return Same(a, 0) || Same(b, 0) ? a + b : space->CommonFactor(a, b);
}

Size Smaller(Size a, Size b) {
  SizeSpace* space = SizeSpace::Of(a, b);
  return space != nullptr ? space->Apply(Atom::kSmaller, a, b)
                          : Size(std::min(a.example(), b.example()));
}

Size Larger(Size a, Size b) {
  SizeSpace* space = SizeSpace::Of(a, b);
  return space != nullptr ? space->Apply(Atom::kLarger, a, b)
                          : Size(std::max(a.example(), b.example()));
}

int64_t Estimate(Size size) {
  if (size.is_constant()) return size.example();
  return static_cast<int64_t>(std::clamp(SizeSpace::Of(size)->Estimate(size), 1.0, 0x1p40));
}

Size Product(std::span<const Size> sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), Size(1), detail::Multiply);
}

bool AreConstant(std::span<const Size> sizes) {
  return std::ranges::all_of(sizes, &Size::is_constant);
}

std::vector<int64_t> ExamplesOf(std::span<const Size> sizes) {
  std::vector<int64_t> examples(sizes.size());
  std::ranges::transform(sizes, examples.begin(), &Size::example);
  return examples;
}

std::string ExpressionText(Size size) {
  return size.is_constant() ? std::to_string(size.example()) : SizeSpace::Of(size)->ToString(size);
}

}  // namespace sluice::symbolic
