#include "core/diagnostics/definition_site.h"

#include <execinfo.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>

#include <mutex>
#include <sstream>
#include "absl/hash/hash.h"
#include "absl/strings/match.h"
#include "absl/types/span.h"
#include "core/diagnostics/given_site.h"
#include "core/diagnostics/symbolizer.h"

namespace sluice {
namespace {

namespace fs = std::filesystem;

constexpr int kMaxFrames = 48;
constexpr size_t kRecentStacks = 1024;

thread_local const GivenSite* given_site = nullptr;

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

// Empty if the file is gone, or is no longer what was compiled.
std::string ReadLine(const SourceFrame& place, std::span<void* const> return_addresses) {
  const fs::path file = FindSource(place.file);
  if (std::error_code ignored; !fs::is_regular_file(file, ignored)) return "";
  std::stringstream contents;
  contents << std::ifstream(file).rdbuf();
  if (!WasCompiledFrom(return_addresses, file, contents.view())) return "";
  std::string line;
  for (int i = 0; i < place.line; ++i) {
    if (!std::getline(contents, line)) return "";
  }
  if (line.ends_with('\r')) line.pop_back();
  return line;
}

bool IsInSluicesSources(const SourceFrame& frame) {
  static const fs::path& root = *new fs::path(
      fs::path(__FILE__).parent_path().parent_path().parent_path().lexically_normal());
  return frame.file.ends_with(".cc") &&
         std::ranges::any_of(
             std::array{"core/", "frontend/", "ops/", "importers/", "runtime/", "api/"},
             [&](const char* folder) { return frame.file.starts_with((root / folder).string()); });
}

// Sluice's templates that call users' lambdas are inlined into users' functions, and lose their
// namespace there.
bool IsInSluicesTemplates(const fs::path& file) {
  const std::string folder = "/" + file.parent_path().string();
  return file.extension() == ".h" &&
         (folder.ends_with("/ops/nn") ||
          (folder.ends_with("/frontend") && file.stem() == "control_flow"));
}

bool IsUsersCode(const SourceFrame& frame) {
  return !IsInSluicesTemplates(frame.file) && !frame.function.starts_with("sluice::") &&
         !frame.function.starts_with("std::") && !frame.function.starts_with("__") &&
         frame.file.find("/include/c++/") == std::string::npos;
}

// Innermost first, and no further out than `main`.
std::vector<SourceFrame> UsersFrames(std::span<void* const> return_addresses) {
  std::vector<SourceFrame> stack;
  for (void* const address : return_addresses) {
    const std::vector<SourceFrame> frames = Symbolize(address);
    // Line tables may name inlined functions without their namespace, so their host decides.
    if (frames.empty() || frames.back().function.starts_with("sluice::")) continue;
    // Sluice's lambdas are inlined into `std::function`, where only their file tells whose they
    // are.
    if (frames.back().function.starts_with("std::") &&
        std::ranges::any_of(frames, IsInSluicesSources))
      continue;
    std::ranges::copy_if(frames, std::back_inserter(stack), IsUsersCode);
    if (frames.back().function == "main") break;
  }
  return stack;
}

// Whether a signature such as "Value app::Block(Value)" is that of `function`.
bool IsSignatureOf(const std::string& signature, std::string function) {
  function = function.substr(0, function.find('<'));
  function = function.substr(function.rfind(':') + 1);
  // A lambda's signature starts with that of the function around it, which is one of its callers.
  if (signature.find(")::<lambda") != std::string::npos) return function == "operator()";
  return std::ranges::any_of(std::string_view(" :*&"), [&](char before) {
    return (" " + signature).find(before + function + "(") != std::string::npos;
  });
}

// The frames outside the one that holds `definition`.
std::vector<SourceFrame> CallersOf(const SourceFrame& definition, std::vector<SourceFrame> stack) {
  const fs::path file = fs::path(definition.file).filename();
  const auto own = std::ranges::find_if(stack, [&](const SourceFrame& frame) {
    // In a statement of several lines, the call may be on another line than the definition.
    return fs::path(frame.file).filename() == file &&
           (frame.line == definition.line || IsSignatureOf(definition.function, frame.function));
  });
  // A tail call leaves no such frame, and all that there are belong to callers.
  if (own != stack.end()) stack.erase(stack.begin(), own + 1);
  return stack;
}

}  // namespace

// A loop that builds a graph makes most of its nodes from a few stacks, so each is kept only once.
class DefinitionSite::CallStack {
 public:
  CallStack(const std::source_location& location, std::span<void* const> return_addresses)
      : location_(location), return_addresses_(return_addresses.begin(), return_addresses.end()) {}

  static std::shared_ptr<const CallStack> Find(const std::source_location& location,
                                               std::span<void* const> return_addresses) {
    thread_local std::array<std::shared_ptr<const CallStack>, kRecentStacks> recent;
    const size_t hash = absl::HashOf(
        location.line(), absl::MakeConstSpan(return_addresses.data(), return_addresses.size()));
    std::shared_ptr<const CallStack>& stack = recent[hash % kRecentStacks];
    if (!stack || !stack->Is(location, return_addresses))
      stack = std::make_shared<CallStack>(location, return_addresses);
    return stack;
  }

  std::shared_ptr<const Text> text() const {
    std::call_once(symbolized_, [this] {
      const SourceFrame definition = {.function = location_.function_name(),
                                      .file = fs::path(location_.file_name()).lexically_normal(),
                                      .line = static_cast<int>(location_.line()),
                                      .column = static_cast<int>(location_.column())};
      const std::vector<SourceFrame> stack = UsersFrames(return_addresses_);
      std::vector<SourceFrame> frames = CallersOf(definition, stack);
      // Where Sluice makes a node of its own on the way, the user's call is its definition.
      const bool is_own =
          IsInSluicesSources(definition) && absl::StrContains(definition.function, "sluice::");
      if (!is_own || frames.empty()) frames.insert(frames.begin(), definition);
      std::string excerpt = ReadLine(frames.front(), return_addresses_);
      text_ = std::make_shared<Text>(Text{std::move(frames), std::move(excerpt), stack.empty()});
    });
    return text_;
  }

 private:
  bool Is(const std::source_location& location, std::span<void* const> return_addresses) const {
    return location.line() == location_.line() && location.column() == location_.column() &&
           location.file_name() == location_.file_name() &&
           std::ranges::equal(return_addresses, return_addresses_);
  }

  std::source_location location_;
  std::vector<void*> return_addresses_;
  mutable std::once_flag symbolized_;
  mutable std::shared_ptr<const Text> text_;
};

GivenSite::GivenSite(DefinitionSite site) : site_(std::move(site)), outer_(given_site) {
  given_site = this;
}

GivenSite::~GivenSite() { given_site = outer_; }

DefinitionSite DefinitionSite::Capture(const std::source_location& location) {
  DefinitionSite site;
  if (location.line() == 0) return site;
  if (given_site != nullptr) return given_site->site_;
  std::array<void*, kMaxFrames> frames;
  const size_t count = backtrace(frames.data(), kMaxFrames);
  site.stack_ = CallStack::Find(location, {frames.data(), count});
  return site;
}

DefinitionSite DefinitionSite::Recorded(std::vector<SourceFrame> frames, std::string excerpt) {
  DefinitionSite site;
  if (!frames.empty())
    site.recorded_ = std::make_shared<Text>(Text{std::move(frames), std::move(excerpt)});
  return site;
}

std::shared_ptr<const DefinitionSite::Text> DefinitionSite::text() const {
  return stack_ ? stack_->text() : recorded_;
}

void DefinitionSite::Describe(Subject& subject) const {
  const std::shared_ptr<const Text> known = text();
  if (!known) return;
  subject.location = known->frames.front();
  subject.excerpt = known->excerpt;
  subject.lacks_line_tables = known->lacks_line_tables;
  subject.callers.assign(known->frames.begin() + 1, known->frames.end());
}

}  // namespace sluice
