#include "python/native/define.h"

#include "absl/strings/str_split.h"
#include "python/native/module.h"

namespace sluice::python {

DefinitionSite CurrentSite() {
  // Never released, as Python may be gone when the process ends.
  static const nb::handle current =
      nb::object(nb::module_::import_("sluice._sites").attr("current_site")).release();
  return nb::cast<DefinitionSite>(CallPython(current));
}

void BindSites(nb::module_& module) {
  nb::class_<DefinitionSite>(module, "_Site")
      .def(
          "__init__",
          [](DefinitionSite* site, const nb::list& places, const std::string& excerpt) {
            std::vector<SourceFrame> frames;
            for (const nb::handle place : places) {
              frames.push_back({nb::cast<std::string>(place[0]), nb::cast<std::string>(place[1]),
                                nb::cast<int>(place[2]), nb::cast<int>(place[3])});
            }
            new (site) DefinitionSite(DefinitionSite::Recorded(std::move(frames), excerpt));
          },
          nb::sig(
              "def __init__(self, frames: list[tuple[str, str, int, int]], excerpt: str) -> None"));
}

namespace defining {

Declaration::Declaration(const char* name, bool is_method, std::vector<std::string> annotations)
    : name_(name), annotations_(std::move(annotations)) {
  if (!is_method) return;
  parameters_.emplace_back("self");
  origins_.push_back({.parameter = "self"});
}

void Declaration::AddParameter(const char* name, nb::handle fallback) {
  std::string text = absl::StrCat(name, ": ", annotations_.at(origins_.size()));
  if (fallback.is_valid()) {
    const bool is_function = PyCallable_Check(fallback.ptr()) != 0;
    const nb::str shown = is_function ? nb::str(fallback.attr("__name__")) : nb::repr(fallback);
    absl::StrAppend(&text, " = ", shown.c_str());
  }
  parameters_.push_back(std::move(text));
  origins_.push_back({.parameter = name});
}

std::string Declaration::Signature(const std::string& result) const {
  return absl::StrFormat("def %s(%s) -> %s", name_, absl::StrJoin(parameters_, ", "), result);
}

std::string AsResult(std::string_view annotation) {
  std::string text;
  int number = 0;
  for (const auto piece : absl::StrSplit(std::string(annotation), '@')) {
    if (number++ % 3 != 1) absl::StrAppend(&text, piece);
  }
  return text;
}

}  // namespace defining
}  // namespace sluice::python
