#include "api/c/errors.h"

struct sluice_error {
  std::string code;
  std::string text;
  std::string json;
};

namespace sluice::c {
namespace {

sluice_error* NewError(const std::vector<Diagnostic>& diagnostics) {
  return new sluice_error{diagnostics.front().code, ToText(diagnostics), ToJson(diagnostics)};
}

// It is made ahead, as there may be no room to make it when it is needed.
sluice_error* const kOutOfMemory =  // NOLINT(misc-misplaced-const)
    NewError({{.code = "out-of-memory", .message = "there is not enough memory"}});

}  // namespace

sluice_error* Guarded(absl::FunctionRef<void()> body) noexcept try {
  try {
    body();
    return nullptr;
  } catch (const Error& error) {
    return NewError(error.diagnostics());
  } catch (const std::bad_alloc&) {
    return kOutOfMemory;
  } catch (const std::exception& error) {
    return NewError({{.code = "internal", .message = error.what()}});
  }
} catch (const std::bad_alloc&) {
  return kOutOfMemory;
}

}  // namespace sluice::c

const char* sluice_error_code(const sluice_error* error) {
  return error != nullptr ? error->code.c_str() : "";
}

const char* sluice_error_text(const sluice_error* error) {
  return error != nullptr ? error->text.c_str() : "";
}

const char* sluice_error_json(const sluice_error* error) {
  return error != nullptr ? error->json.c_str() : "[]";
}

void sluice_error_free(sluice_error* error) {
  if (error != sluice::c::kOutOfMemory) delete error;
}
