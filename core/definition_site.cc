#include "core/definition_site.h"

#include <execinfo.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>

#include "core/symbolizer.h"

namespace sluice {
namespace {

namespace fs = std::filesystem;

constexpr int kMaxFrames = 48;

// Compilers record the path that they were given, which is often relative to a build's root. That
// is usually the working directory or one above it, or above the executable.
fs::path FindSource(const fs::path& file) {
  std::error_code ignored;
  for (fs::path folder : {fs::current_path(ignored), fs::read_symlink("/proc/self/exe", ignored)}) {
    for (; folder.has_relative_path(); folder = folder.parent_path()) {
      if (fs::is_regular_file(folder / file, ignored)) return folder / file;
    }
  }
  return file;
}

std::string ReadLine(const fs::path& file, int number) {
  std::ifstream stream(FindSource(file));
  std::string line;
  for (int i = 0; i < number; ++i) {
    if (!std::getline(stream, line)) return "";
  }
  if (line.ends_with('\r')) line.pop_back();
  return line;
}

bool IsUsersCode(const SourceFrame& frame) {
  return frame.line > 0 && !frame.function.starts_with("sluice::") &&
         !frame.function.starts_with("std::") && !frame.function.starts_with("__") &&
         frame.file.find("/include/c++/") == std::string::npos;
}

// The frames outside the one that holds `definition`.
std::vector<SourceFrame> CallersOf(const SourceFrame& definition,
                                   const std::vector<SourceFrame>& stack) {
  const fs::path file = fs::path(definition.file).filename();
  // A tail call leaves no frame for the definition itself, and the first one found is a caller's.
  auto frame = std::ranges::find_if(stack, [&](const SourceFrame& candidate) {
    return fs::path(candidate.file).filename() == file;
  });
  if (frame == stack.end()) {
    frame = std::ranges::find_if(stack, IsUsersCode);
  } else if (const std::string name = frame->function.substr(frame->function.rfind(':') + 1);
             frame->line == definition.line ||
             definition.function.find(name) != std::string::npos) {
    if (name == "main") return {};
    ++frame;
  }
  std::vector<SourceFrame> callers;
  for (; frame != stack.end(); ++frame) {
    if (IsUsersCode(*frame)) callers.push_back(*frame);
    if (frame->function == "main") break;
  }
  return callers;
}

}  // namespace

DefinitionSite DefinitionSite::Capture(const std::source_location& location) {
  std::array<void*, kMaxFrames> frames;
  const int count = backtrace(frames.data(), kMaxFrames);
  DefinitionSite site;
  site.location_ = location;
  site.return_addresses_.assign(frames.begin(), frames.begin() + count);
  return site;
}

DefinitionSite DefinitionSite::Recorded(std::vector<SourceFrame> frames) {
  DefinitionSite site;
  if (!frames.empty())
    site.recorded_ = std::make_shared<std::vector<SourceFrame>>(std::move(frames));
  return site;
}

void DefinitionSite::Describe(Subject& subject) const {
  if (recorded_) {
    subject.location = recorded_->front();
    subject.callers.assign(recorded_->begin() + 1, recorded_->end());
  } else if (location_.line() > 0) {
    subject.location = {.function = location_.function_name(),
                        .file = location_.file_name(),
                        .line = static_cast<int>(location_.line()),
                        .column = static_cast<int>(location_.column())};
    subject.excerpt = ReadLine(subject.location.file, subject.location.line);
    subject.callers = CallersOf(subject.location, Symbolize(return_addresses_));
  }
}

}  // namespace sluice
