#include "core/diagnostics/diagnostic.h"

#include "absl/strings/cord.h"
#include "core/diagnostics/error.h"

namespace sluice {
namespace {

constexpr const char* kPayloadUrl = "sluice/diagnostics";

absl::StatusCode StatusCodeOf(const std::string& code) {
  if (code == "out-of-memory" || code == "no-thread") return absl::StatusCode::kResourceExhausted;
  if (code == "end-of-data" || code == "closed-queue") return absl::StatusCode::kOutOfRange;
  if (code == "cancelled" || code == "enqueue-after-close") return absl::StatusCode::kCancelled;
  if (code == "deadline-exceeded") return absl::StatusCode::kDeadlineExceeded;
  if (code == "concurrent-write") return absl::StatusCode::kAborted;
  if (code == "uninitialized-iterator") return absl::StatusCode::kFailedPrecondition;
  if (code == "unknown-name") return absl::StatusCode::kNotFound;
  if (code == "checksum-mismatch") return absl::StatusCode::kDataLoss;
  if (code == "interrupted") return absl::StatusCode::kCancelled;
  if (code == "internal") return absl::StatusCode::kInternal;
  if (code.starts_with("unsupported")) return absl::StatusCode::kUnimplemented;
  return absl::StatusCode::kInvalidArgument;
}

absl::Status Rendered(const std::vector<Diagnostic>& diagnostics) {
  absl::Status status(StatusCodeOf(diagnostics.front().code), ToText(diagnostics));
  // Through a view: clang and g++, which built Abseil, mangle `Cord(std::string&&)` differently.
  const std::string json = ToJson(diagnostics);
  status.SetPayload(kPayloadUrl, absl::Cord(absl::string_view(json)));
  return status;
}

// Made at the start, for when there is no memory to render a diagnostic. A copy allocates nothing.
const absl::Status& kOutOfMemory = *new absl::Status(
    Rendered({{.code = "out-of-memory", .message = "there is not enough memory"}}));

}  // namespace

std::vector<Diagnostic> Diagnostics(const absl::Status& status) {
  if (status.ok()) return {};
  if (const auto payload = status.GetPayload(kPayloadUrl)) {
    return DiagnosticsFromJson(std::string(*payload));
  }
  return {{.code = "other", .message = std::string(status.message())}};
}

absl::Status ToStatus(const std::vector<Diagnostic>& diagnostics) try {
  return diagnostics.empty() ? absl::OkStatus() : Rendered(WithNoteOnCallers(diagnostics));
} catch (const std::bad_alloc&) {
  return kOutOfMemory;
}

std::vector<Diagnostic> WithNoteOnCallers(std::vector<Diagnostic> diagnostics) {
  bool is_noted = false;
  for (Diagnostic& diagnostic : diagnostics) {
    for (Subject& subject : diagnostic.subjects) {
      if (std::exchange(subject.lacks_line_tables, false) && !std::exchange(is_noted, true))
        diagnostic.notes.emplace_back("compile with `-g1` to see the calls that led to each line");
    }
  }
  return diagnostics;
}

std::string CountOf(int64_t count, std::string_view noun) {
  return absl::StrFormat("%d %s%s", count, noun, count == 1 ? "" : "s");
}

}  // namespace sluice
