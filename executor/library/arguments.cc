#include "executor/library/arguments.h"

namespace sluice::support {

Status CheckBuffer(const Function& function, int64_t i, void* const* buffers,
                   const size_t* counts) {
  const auto start = [&](int64_t port) { return reinterpret_cast<uintptr_t>(buffers[port]); };
  const auto end = [&](int64_t port) {
    return start(port) + (counts[port] * function.ports[port].element_bytes);
  };
  const Port& port = function.ports[i];
  if (counts[i] > 0 && buffers[i] == nullptr)
    return Refuse("bad-buffer", "the buffer of `%s` is null", port.name);
  if (start(i) % port.element_bytes != 0) {
    return Refuse("bad-buffer", "the buffer of `%s` is not aligned to its elements of %ld bytes",
                  port.name, port.element_bytes);
  }
  for (int64_t other = 0; i >= function.inputs && other < i; ++other) {
    if (Max(start(i), start(other)) >= Min(end(i), end(other))) continue;
    return Refuse("bad-buffer", "the buffer of the output `%s` overlaps that of `%s`", port.name,
                  function.ports[other].name);
  }
  return Status::kOk;
}

}  // namespace sluice::support
