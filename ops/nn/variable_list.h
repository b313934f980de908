#pragma once

#include <concepts>
#include <initializer_list>
#include <ranges>
#include <vector>

#include "frontend/variable.h"

namespace sluice {

// A braced list of variables, or any range of them, such as a lazy `std::views::filter`.
class VariableList {
 public:
  VariableList(std::initializer_list<Variable> variables) : variables_(variables) {}
  template <std::ranges::input_range Range>
    requires std::convertible_to<std::ranges::range_reference_t<Range>, Variable>
  VariableList(Range&& variables) {
    for (const Variable variable : variables) variables_.push_back(variable);
  }

  const std::vector<Variable>& variables() const { return variables_; }

 private:
  std::vector<Variable> variables_;
};

}  // namespace sluice
