#include "core/sizes/size_program.h"

namespace sluice::symbolic {

bool SizeProgram::Run(std::vector<int64_t>& table) const {
  table.resize(inputs + instructions.size());
  return support::FillSizes(instructions.data(), std::ssize(instructions), table.data(), inputs);
}

}  // namespace sluice::symbolic
