#include "core/diagnostics/portable_site.h"

#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"

namespace sluice {
namespace {

// Clang names a type that has no name after its place: "(lambda at /home/ann/model.cc:3:14)".
std::string WithPortablePlaces(std::string function) {
  constexpr std::string_view kAt = " at ";
  for (size_t at = 0; (at = function.find(kAt, at)) != std::string::npos;) {
    at += kAt.size();
    const size_t length = function.find(':', at) - at;
    function.replace(at, length, PortablePath(function.substr(at, length)));
  }
  return function;
}

}  // namespace

std::string PortablePath(const std::string& path) {
  // An imported model may have been made on Windows.
  const std::string slashed = absl::StrReplaceAll(path, {{"\\", "/"}});
  const bool leaves = slashed.starts_with('/') || absl::StrContains(slashed, ":/") ||
                      absl::StrContains("/" + slashed, "/../");
  if (!leaves) return path;
  const std::string trimmed = slashed.substr(0, slashed.find_last_not_of('/') + 1);
  return trimmed.substr(trimmed.rfind('/') + 1);
}

SourceFrame Portable(SourceFrame frame) {
  frame.file = PortablePath(frame.file);
  // A frame without a line is in a model file, and has a node's name for its function.
  if (frame.line > 0) frame.function = WithPortablePlaces(std::move(frame.function));
  return frame;
}

DefinitionSite::Text Portable(DefinitionSite::Text site) {
  for (SourceFrame& frame : site.frames) frame = Portable(frame);
  site.excerpt.clear();
  return site;
}

Subject Portable(Subject subject) {
  subject.location = Portable(subject.location);
  for (SourceFrame& caller : subject.callers) caller = Portable(caller);
  subject.excerpt.clear();
  return subject;
}

Diagnostic Portable(Diagnostic defect, const DefinitionSite& site, std::vector<std::string> files) {
  if (const auto text = site.text()) {
    for (const SourceFrame& frame : text->frames) files.push_back(frame.file);
  }
  for (const auto* subjects : {&defect.subjects, &defect.related}) {
    for (const Subject& subject : *subjects) files.push_back(subject.location.file);
  }
  std::vector<std::pair<std::string, std::string>> replacements;
  for (const std::string& file : files) replacements.emplace_back(file, PortablePath(file));
  const auto shorten = [&](std::string& words) { absl::StrReplaceAll(replacements, &words); };

  shorten(defect.message);
  shorten(defect.help);
  for (std::string& note : defect.notes) shorten(note);
  for (auto* subjects : {&defect.subjects, &defect.related}) {
    for (Subject& subject : *subjects) {
      subject = Portable(subject);
      for (std::string* words : {&subject.summary, &subject.label, &subject.help}) shorten(*words);
    }
  }
  return defect;
}

}  // namespace sluice
