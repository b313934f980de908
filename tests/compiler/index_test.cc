#include "compiler/codegen/index.h"

#include <gtest/gtest.h>

#include <map>
#include <random>

#include "core/sizes/size_space.h"

namespace sluice::codegen {
namespace {

using Assignment = std::map<const Term*, int64_t>;

int64_t ValueOf(const Index& index, const Assignment& variables) {
  int64_t sum = index.constant();
  for (const auto& [term, coefficient] : index.parts()) {
    const int64_t x = term->is_division() ? ValueOf(term->dividend, variables) : variables.at(term);
    const int64_t quotient = term->is_division() ? x / term->divisor.example() : x;
    sum += coefficient * (term->kind == Term::kRemainder ? x % term->divisor.example() : quotient);
  }
  return sum;
}

TEST(Index, AReshapeAndItsInverseCancel) {
  IndexContext context;
  const Index offset = context.Variable(0, 209);
  const std::vector<int64_t> dims = {2, 3, 5, 7};
  EXPECT_EQ(Linearize(Delinearize(offset, dims), dims), offset);
}

TEST(Index, LanesLeaveADivisionThatTheyCannotCross) {
  IndexContext context;
  const Index offset = (context.Variable(0, 29) * 16) + context.Lane(16);
  EXPECT_EQ(ToString(offset / 48), "(v0 / 3)");
  EXPECT_EQ((offset / 40).lanes(), 16);
}

// As a tile reads a transposed operand whose depth is open, four steps at a time.
TEST(Index, AnUnrolledStepLeavesADivisionByAnOpenSize) {
  for (const int64_t example : {2, 3, 64}) {
    symbolic::SizeSpace space;
    const Size depth = space.AddInput("depth", example, /*is_open=*/true);
    IndexContext context;
    const Index first_row = context.Variable(0, 100);
    const Index first_step = context.Variable(0, (depth / 4) - 1) * 4;
    for (int64_t row = 0; row < 6; ++row) {
      for (int64_t step = 0; step < 4; ++step) {
        const Index offset = ((first_row + row) * depth) + first_step + step;
        EXPECT_EQ(ToString(offset / depth), ToString(first_row + row));
        EXPECT_EQ(ToString(offset % depth), ToString(first_step + step));
      }
    }
  }
}

TEST(Index, SimplifyingKeepsValuesAndBounds) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): failures must repeat.
  const auto below = [&](int64_t limit) { return static_cast<int64_t>(random() % limit); };
  for (int trial = 0; trial < 3000; ++trial) {
    IndexContext context;
    Assignment variables;
    std::vector<std::pair<Index, int64_t>> pool;
    for (int i = 0; i < 3; ++i) {
      const int64_t extent = 1 + below(24);
      const Index variable = context.Variable(0, extent - 1);
      pool.emplace_back(variable, variables[variable.AsTerm()] = below(extent));
    }
    for (int step = 0; step < 8; ++step) {
      const auto [a, a_value] = pool[below(std::ssize(pool))];
      const auto [b, b_value] = pool[below(std::ssize(pool))];
      const int64_t number = 1 + below(12);
      const int64_t rest = ((a_value % number) + number) % number;
      const std::array<std::pair<Index, int64_t>, 4> choices = {
          {{(a * number) + b, (a_value * number) + b_value},
           {a - b - number, a_value - b_value - number},
           {a / number, (a_value - rest) / number},
           {a % number, rest}}};
      const auto& [index, value] = pool.emplace_back(choices[below(4)]);
      ASSERT_EQ(ValueOf(index, variables), value) << ToString(index);
      ASSERT_TRUE(index.low() <= value && value <= index.high()) << ToString(index);
    }
  }
}

}  // namespace
}  // namespace sluice::codegen
