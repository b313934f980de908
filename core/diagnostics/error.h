#pragma once

#include <cstdint>
#include <exception>
#include <new>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_format.h"
#include "core/diagnostics/diagnostic.h"

namespace sluice {

// How failure travels inside Sluice. It lets a type rule or an expansion read like the maths, with
// no check after each step. Public entry points turn it into a status with `CatchErrors`.
class Error : public std::exception {
 public:
  explicit Error(Diagnostic diagnostic) : diagnostics_{std::move(diagnostic)} {}
  explicit Error(std::vector<Diagnostic> diagnostics) : diagnostics_(std::move(diagnostics)) {}

  const char* what() const noexcept override { return diagnostics_.front().message.c_str(); }
  const std::vector<Diagnostic>& diagnostics() const { return diagnostics_; }

 private:
  std::vector<Diagnostic> diagnostics_;  // Never empty.
};

template <typename... Args>
[[noreturn]] void Fail(const char* code, const absl::FormatSpec<Args...>& format,
                       const Args&... args) {
  throw Error(Diagnostic{.code = code, .message = absl::StrFormat(format, args...)});
}

inline void FailIfAny(std::vector<Diagnostic> errors) {
  if (!errors.empty()) throw Error(std::move(errors));
}

// For calls of the public API from inside Sluice: they throw its failure again.
inline void Require(const absl::Status& status) { FailIfAny(Diagnostics(status)); }

template <typename T>
T Require(absl::StatusOr<T> result) {
  Require(result.status());
  return *std::move(result);
}

template <typename T>
using StatusFor = std::conditional_t<std::is_void_v<T> || std::is_same_v<T, absl::Status>,
                                     absl::Status, absl::StatusOr<T>>;

// Runs `body`, and gives what it returns, or else its failure as a status.
template <typename Body>
auto CatchErrors(const Body& body) -> StatusFor<decltype(body())> {
  try {
    if constexpr (std::is_void_v<decltype(body())>) {
      body();
      return absl::OkStatus();
    } else {
      return body();
    }
  } catch (const Error& error) {
    return ToStatus(error.diagnostics());
  } catch (const std::bad_alloc&) {
    return ToStatus({{.code = "out-of-memory", .message = "there is not enough memory"}});
  }
}

// Runs `body`, whose errors give only a reason, and puts `context` before that, unless it is there.
template <typename Body>
auto WithContext(const std::string& context, const Body& body) try {
  return body();
} catch (const Error& error) {
  Diagnostic diagnostic = error.diagnostics().front();
  if (!diagnostic.message.starts_with(context))
    diagnostic.message = context + ": " + diagnostic.message;
  throw Error(std::move(diagnostic));
}

// "1 placeholder", "2 placeholders".
std::string CountOf(int64_t count, std::string_view noun);

// With one note on how to see the callers, if a subject's are not known.
std::vector<Diagnostic> WithNoteOnCallers(std::vector<Diagnostic> diagnostics);

// The inverse of `ToJson`. Text that `ToJson` did not write gives no diagnostics.
std::vector<Diagnostic> DiagnosticsFromJson(std::string_view json);

}  // namespace sluice
