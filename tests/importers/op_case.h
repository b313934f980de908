// Files of cases for foreign ops, each a graph of one op whose inputs are fed:
//
//   Sum keep_dims=true       a word and the rest of a line, which describe the op
//     f32[2,3]               an input; with no elements given, element i is (7 * i) % 11 - 4
//     f32[2,3] /8            the same, divided by 8
//     i32[] 1
//     c64[2] 1 0 0 -1        real and imaginary parts in turn
//     -> f32[2,1] 5 ...      an output, recorded from the format's own runtime
//     ~> f32[2,1] 5 ...      one recorded from its reference evaluator, where that runtime has none
//     => f32[2,1] 5 ...      one worked out otherwise
//     ! shape-mismatch text  or else the code of the diagnostic, and some of its text

#pragma once

#include <string>
#include <vector>

#include "core/tensor.h"

namespace sluice {

struct OpCase {
  std::string place;
  std::string head;
  std::string arguments;
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
  std::string code;
  std::string message;
};

std::vector<OpCase> ReadOpCases(const std::string& path);

}  // namespace sluice
