// How failures cross into C.

#pragma once

#include "absl/functional/function_ref.h"
#include "core/diagnostics/error.h"
#include "sluice/c_api.h"

namespace sluice::c {

// Runs `body`, and gives whatever it throws as an error.
sluice_error* Guarded(absl::FunctionRef<void()> body) noexcept;

// These throw. `argument` is its name in the header.
template <typename T>
T* NotNull(T* pointer, std::string_view argument) {
  if (pointer == nullptr) Fail("invalid-argument", "`%s` is NULL", argument);
  return pointer;
}

// It may be NULL if it is empty.
template <typename T>
std::span<T> ArrayOf(T* first, size_t count, std::string_view argument) {
  return count == 0 ? std::span<T>() : std::span(NotNull(first, argument), count);
}

// Where a function leaves its result, which is NULL if it fails.
template <typename T>
T*& Cleared(T** result, std::string_view argument) {
  return *NotNull(result, argument) = nullptr;
}

}  // namespace sluice::c
