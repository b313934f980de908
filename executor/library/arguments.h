// Checks of what a C caller has given. One that fails has put the reason into this thread's error.

#pragma once

#include "core/support/memory.h"
#include "executor/library/message.h"

namespace sluice::support {

// What is too large stays so.
inline int64_t Signed(size_t size) { return static_cast<int64_t>(Min<size_t>(size, INT64_MAX)); }

template <typename... Arguments>
Status Refuse(const char* code, const char* format, Arguments... arguments) {
  NewError(code).Add(format, arguments...);
  LastError().Add("\n");
  return Status::kBadArgument;
}

inline Status RefuseNull(const char* what) {
  return Refuse("invalid-argument", "%s is null", what);
}

// Of one port, with so many elements, against those before it.
Status CheckBuffer(const Function& function, int64_t i, void* const* buffers, const size_t* counts);

}  // namespace sluice::support
