// Lays diagnostics out for a person, after the manner of rustc.

#include <algorithm>
#include <filesystem>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "core/diagnostics/diagnostic.h"

namespace sluice {
namespace {

constexpr size_t kMaxCallers = 6;
constexpr size_t kChainEnd = 2;  // Names kept at each end of a long chain.

constexpr const char* kRed = "1;31";
constexpr const char* kYellow = "1;33";
constexpr const char* kBlue = "1;34";
constexpr const char* kBold = "1";

std::string Position(const SourceFrame& frame) {
  std::string text = frame.file;
  if (frame.line > 0) absl::StrAppend(&text, ":", frame.line);
  // A model file has no lines, so the name of the node is what finds the place.
  if (frame.line == 0 && !frame.function.empty()) absl::StrAppend(&text, ", ", frame.function);
  if (frame.column > 0) absl::StrAppend(&text, ":", frame.column);
  return text;
}

std::string CallerList(const std::vector<SourceFrame>& callers) {
  std::vector<std::string> parts;
  for (const SourceFrame& caller : callers) {
    if (parts.size() == kMaxCallers) {
      parts.push_back(absl::StrFormat("(%d more)", callers.size() - kMaxCallers));
      break;
    }
    const std::string file = std::filesystem::path(caller.file).filename();
    const bool is_lambda = caller.function == "operator()" ||
                           (caller.function.ends_with("::operator()") &&
                            caller.function.find_first_of("$'") != std::string::npos);
    parts.push_back(absl::StrFormat("%s (%s)", is_lambda ? "a lambda" : caller.function,
                                    Position({.file = file, .line = caller.line})));
  }
  return absl::StrJoin(parts, ", ");
}

std::string Chain(std::vector<std::string> names) {
  if (names.size() > (2 * kChainEnd) + 1) {
    names[kChainEnd] = absl::StrFormat("(%d more)", names.size() - (2 * kChainEnd));
    names.erase(names.begin() + kChainEnd + 1, names.end() - kChainEnd);
  }
  return absl::StrJoin(names, " <- ");
}

std::string IterationList(const std::vector<Iteration>& iterations) {
  return absl::StrJoin(iterations, ", ", [](std::string* text, const Iteration& iteration) {
    absl::StrAppendFormat(text, "iteration %d of `%s`", iteration.index, iteration.loop);
  });
}

class Writer {
 public:
  explicit Writer(bool color) : color_(color) {}

  void Write(const Diagnostic& diagnostic) {
    if (!text_.empty()) Line("");
    const bool is_error = diagnostic.severity == Severity::kError;
    mark_ = is_error ? kRed : kYellow;
    Line(Paint(mark_, (is_error ? "error[" : "warning[") + diagnostic.code + "]") +
         Paint(kBold, ": " + diagnostic.message));
    for (const Subject& subject : diagnostic.subjects) Write(subject);
    for (const Subject& subject : diagnostic.related) Write(subject);
    if (diagnostic.iterations.empty() && diagnostic.notes.empty() && diagnostic.help.empty())
      return;
    if (!diagnostic.subjects.empty() || !diagnostic.related.empty()) Line("");
    Field("  during:", IterationList(diagnostic.iterations));
    for (const std::string& note : diagnostic.notes) Field("  note:", note);
    Field("  help:", diagnostic.help);
  }

  const std::string& text() const { return text_; }

 private:
  void Write(const Subject& subject) {
    Line("");
    Line("  " + Paint(kBold, "`" + subject.node + "`") +
         (subject.summary.empty() ? "" : ": " + Printable(subject.summary)));
    Field("    -->", Position(subject.location));
    const bool has_mark = !subject.excerpt.empty() && subject.location.column > 0;
    if (!subject.excerpt.empty()) WriteExcerpt(subject.location, subject.excerpt, subject.label);
    if (!has_mark) Field("    note:", subject.label);
    Field("    called from", CallerList(subject.callers));
    if (subject.needed_by.size() > 1) Field("    needed by:", Chain(subject.needed_by));
    Field("    help:", subject.help);
  }

  void WriteExcerpt(const SourceFrame& location, std::string_view excerpt,
                    const std::string& label) {
    const std::string number = absl::StrFormat("%7d", location.line);
    Line(Paint(kBlue, number + " | ") + Printable(excerpt));
    if (location.column < 1) return;
    // Columns count bytes; the terminal advances once for each character.
    const auto indent = std::ranges::count_if(Printable(excerpt.substr(0, location.column - 1)),
                                              [](char byte) { return (byte & 0xc0) != 0x80; });
    Line(Paint(kBlue, std::string(number.size(), ' ') + " | ") + std::string(indent, ' ') +
         Paint(mark_, label.empty() ? "^" : "^ " + label));
  }

  void Field(std::string_view label, std::string_view value) {
    if (!value.empty()) Line(Paint(kBlue, label) + " " + Printable(value));
  }

  void Line(const std::string& line) { absl::StrAppend(&text_, line, "\n"); }

  std::string Paint(const char* style, std::string_view text) const {
    return color_ ? absl::StrCat("\x1b[", style, "m", Printable(text), "\x1b[0m") : Printable(text);
  }

  bool color_;
  const char* mark_ = kRed;
  std::string text_;
};

}  // namespace

std::string Printable(std::string_view text) {
  std::string result;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<unsigned char>(text[i]);
    const auto next = static_cast<unsigned char>(i + 1 < text.size() ? text[i + 1] : 0);
    if (byte == '\t') {
      result += ' ';
    } else if (byte < 0x20 || byte == 0x7f) {
      absl::StrAppendFormat(&result, "\\x%02x", byte);
    } else if (byte == 0xc2 && next >= 0x80 && next < 0xa0) {  // The C1 controls, in UTF-8.
      absl::StrAppendFormat(&result, "\\u%04x", next);
      ++i;
    } else {
      result += text[i];
    }
  }
  return result;
}

std::string ToText(const std::vector<Diagnostic>& diagnostics, bool color) {
  Writer writer(color);
  for (const Diagnostic& diagnostic : diagnostics) writer.Write(diagnostic);
  return writer.text();
}

}  // namespace sluice
