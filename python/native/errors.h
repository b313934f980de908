// Sluice's diagnostics as Python's exceptions and warnings, and errors that name an argument.

#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "core/diagnostics/error.h"
#include "python/native/handles.h"

namespace sluice::python {

// Where an object came from, for an error to say.
struct Origin {
  const char* function = "";
  const char* parameter = "";
  bool is_item = false;    // It is one of the items of the argument.
  bool is_result = false;  // The argument is a callable, which returned it.
  nb::handle key;          // The argument is a mapping, which has it under this key.

  Origin Item() const { return {function, parameter, true, is_result, key}; }
  Origin Result() const { return {function, parameter, false, true, key}; }
  Origin At(nb::handle at) const { return {function, parameter, false, is_result, at}; }

  // "dense(): `units`".
  std::string Describe() const;
  // Raises an exception of `type`, whose message goes on as in "must not be empty".
  [[noreturn]] void Raise(nb::handle type, std::string_view complaint) const;
  // Raises a `TypeError`.
  [[noreturn]] void Mismatch(std::string_view expected, nb::handle given) const;
};

// An `Error` reaches Python as a `sluice.Error`.
void TranslateErrors();

// Throws the errors that have poisoned `value`, if any have.
Value RequireSound(Value value);

// Bytes that are not UTF-8, which a model's file may hold, are escaped.
nb::str ToStr(std::string_view text);

// Options whose warnings wait for `IssueWarnings`, as they arise where Python cannot run.
WarningOptions DeferredWarnings();
// Hands this thread's waiting warnings to Python's `warnings` module.
void IssueWarnings();

}  // namespace sluice::python
