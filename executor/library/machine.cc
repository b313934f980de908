#include "executor/library/machine.h"

#include "executor/library/message.h"

namespace sluice::support {

Status OutOfMemory() {
  NewError("out-of-memory").Add("there is not enough memory\n");
  return Status::kOutOfMemory;
}

Status ReportFailure(const Report& check, void* const* buffers, const int64_t* sizes,
                     int64_t& failed_check) {
  LastError().Clear();
  LastError().AddFailure(check, buffers, sizes);
  failed_check = check.number;
  return Status::kCheckFailed;
}

void PrintLine(const Report& line, void* const* buffers, const int64_t* sizes) {
  Message text;
  text.AddLine(line, buffers, sizes);
  [[maybe_unused]] const auto written = write(STDERR_FILENO, text.text(), text.size());
}

int64_t CountVariants(const Model& model) {
  int64_t variants = 0;
  for (const Function& function : model.functions) variants += function.variants.size;
  return variants;
}

}  // namespace sluice::support
