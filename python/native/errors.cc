#include "python/native/errors.h"

#include "api/interop/graph_queries.h"

namespace sluice::python {
namespace {

thread_local std::vector<Diagnostic> waiting_warnings;

nb::object Report(const char* kind, const std::vector<Diagnostic>& diagnostics) {
  std::string text = ToText(diagnostics);
  if (text.ends_with('\n')) text.pop_back();
  return nb::module_::import_("sluice._diagnostics")
      .attr(kind)(ToStr(text), ToStr(ToJson(diagnostics)));
}

}  // namespace

std::string Origin::Describe() const {
  std::string argument = parameter;
  if (key.is_valid()) {
    const Held<Value>* value = InstanceOf<Held<Value>>(key);
    const nb::str text = value != nullptr ? ToStr(value->handle.name()) : nb::repr(key);
    absl::StrAppend(&argument, "[", text.c_str(), "]");
  }
  return absl::StrFormat("%s(): %s%s`%s`", function, is_item ? "an item of " : "",
                         is_result ? "the result of " : "", argument);
}

void Origin::Raise(nb::handle type, std::string_view complaint) const {
  PyErr_SetObject(type.ptr(), ToStr(Describe() + " " + std::string(complaint)).ptr());
  throw nb::python_error();
}

void Origin::Mismatch(std::string_view expected, nb::handle given) const {
  const nb::str kind = given.is_none() ? nb::repr(given) : nb::str(given.type().attr("__name__"));
  Raise(PyExc_TypeError, absl::StrFormat("must be %s, not %s", expected, kind.c_str()));
}

void TranslateErrors() {
  nb::register_exception_translator([](const std::exception_ptr& thrown, void*) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Error& error) {
      try {
        const nb::object exception = Report("Error", error.diagnostics());
        PyErr_SetObject(exception.type().ptr(), exception.ptr());
      } catch (nb::python_error& failure) {
        failure.restore();
      }
    }
  });
}

Value RequireSound(Value value) {
  FailIfAny(interop::ErrorsBehind(value));
  return value;
}

nb::str ToStr(std::string_view text) {
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the size goes with it.
  PyObject* decoded = PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "backslashreplace");
  if (decoded == nullptr) throw nb::python_error();
  return nb::steal<nb::str>(decoded);
}

WarningOptions DeferredWarnings() {
  return {.report = [](const Diagnostic& warning) { waiting_warnings.push_back(warning); }};
}

void IssueWarnings() {
  for (const Diagnostic& warning : std::exchange(waiting_warnings, {}))
    nb::module_::import_("warnings").attr("warn")(Report("DiagnosticWarning", {warning}));
}

}  // namespace sluice::python
