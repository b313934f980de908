#pragma once

#include <map>
#include <tuple>

#include "core/sizes/size_space.h"

namespace sluice::symbolic {

// Gathers the sizes that a compiled program will read from its table.
class SizeProgramBuilder {
 public:
  explicit SizeProgramBuilder(SizeSpace& space);

  int64_t EntryOf(Size size);
  std::vector<int64_t> EntriesOf(const Sizes& sizes);
  // An entry that is computed from two others, for what would make too deep an expression.
  int64_t Append(SizeProgram::Op op, int64_t a, int64_t b = 0);
  // With all the guards that the space has by now.
  SizeProgram Finish() &&;

 private:
  int64_t EntryOf(const Polynomial& p);
  int64_t EntryOfAtom(int number);

  SizeSpace& space_;
  SizeProgram program_;
  std::map<std::tuple<SizeProgram::Op, int64_t, int64_t>, int64_t> entries_;
};

}  // namespace sluice::symbolic
