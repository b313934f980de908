#include "executor/cuda/early_launch.h"

#include <string_view>

namespace sluice::cuda {
namespace {

std::string Replaced(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (size_t at = 0; (at = text.find(from)) != std::string_view::npos;
       text.remove_prefix(at + from.size()))
    result.append(text.substr(0, at)).append(to);
  return result.append(text);
}

}  // namespace

std::string ForEarlyLaunch(std::string ptx) {
  ptx.insert(ptx.find('{', ptx.find(".entry")) + 1,
             "\n\tgriddepcontrol.wait;\n\tgriddepcontrol.launch_dependents;");
  ptx = Replaced(ptx, ".target sm_80", ".target sm_90");
  // The operands do change while this kernel waits, so no load may be moved before that.
  return Replaced(ptx, "ld.global.nc", "ld.global");
}

}  // namespace sluice::cuda
