#pragma once

#include <string>
#include <vector>

#include <cstdint>
#include <string_view>
#include "absl/status/status.h"

namespace sluice {

// A place in a source or model file. Zero stands for an unknown line or column.
struct SourceFrame {
  std::string function;
  std::string file;
  int line = 0;
  int column = 0;
};

// A node that a diagnostic is about. Fields that do not apply are empty.
struct Subject {
  std::string node;
  std::string summary;                 // Follows the name: its type, or what is wrong with it.
  SourceFrame location;                // Where it was defined.
  std::string excerpt;                 // The text of that line, if the file can be read.
  std::string label;                   // Beside the mark under the excerpt.
  std::vector<SourceFrame> callers;    // Innermost first.
  std::vector<std::string> needed_by;  // From the fetch or target down to this node.
  std::string help;
  bool lacks_line_tables = false;  // If so, its callers are not known. A status has a note of this.
};

// The turn of a loop in which something happened.
struct Iteration {
  std::string loop;   // The node's name.
  int64_t index = 0;  // From zero.
};

enum class Severity : uint8_t { kError, kWarning };

// One thing that is wrong. A status that Sluice returns holds one or more:
//
//   for (const Diagnostic& problem : Diagnostics(result.status())) {
//     if (problem.code == "missing-feed") { ... problem.subjects[0].node ... }
//   }
struct Diagnostic {
  std::string code;  // Stable; docs/diagnostics.md lists them.
  std::string message;
  std::vector<Subject> subjects;      // The nodes at fault.
  std::vector<Subject> related;       // Others that help to explain it, such as their operands.
  std::vector<Iteration> iterations;  // Of an error at run time; the outermost loop first.
  std::vector<std::string> notes;
  std::string help;
  Severity severity = Severity::kError;
};

// The diagnostics behind a status, whose message is the same thing as text. None if it is OK.
std::vector<Diagnostic> Diagnostics(const absl::Status& status);

absl::Status ToStatus(const std::vector<Diagnostic>& diagnostics);

// Control characters from names and source lines are escaped; `color` adds ANSI colours.
std::string ToText(const std::vector<Diagnostic>& diagnostics, bool color = false);

// A JSON array with one object for each diagnostic.
std::string ToJson(const std::vector<Diagnostic>& diagnostics);

// Text with its control characters escaped, so that it cannot drive a terminal.
std::string Printable(std::string_view text);

}  // namespace sluice
