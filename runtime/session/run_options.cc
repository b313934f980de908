#include "runtime/session/run_options.h"

#include "core/diagnostics/diagnostic.h"

namespace sluice {

bool IsEndOfData(const absl::Status& status) {
  if (!absl::IsOutOfRange(status)) return false;
  const std::vector<Diagnostic> diagnostics = Diagnostics(status);
  return !diagnostics.empty() &&
         (diagnostics[0].code == "end-of-data" || diagnostics[0].code == "closed-queue");
}

}  // namespace sluice
