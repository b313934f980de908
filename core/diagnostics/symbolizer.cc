#include "core/diagnostics/symbolizer.h"

#include <dlfcn.h>
#include <link.h>

#include <cstdlib>
#include <mutex>

#include <map>
#include <optional>
#include "absl/strings/str_replace.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/DebugInfo/DWARF/DWARFCompileUnit.h"
#include "llvm/DebugInfo/DWARF/DWARFContext.h"
#include "llvm/DebugInfo/Symbolize/Symbolize.h"
#include "llvm/Demangle/Demangle.h"
#include "llvm/Object/ObjectFile.h"
#include "llvm/Support/MD5.h"

namespace sluice {
namespace {

namespace fs = std::filesystem;

// "app::Block", from a linkage name or a plain one.
std::string ShortName(const std::string& symbol) {
  llvm::ItaniumPartialDemangler demangler;
  // Optimisers add a suffix, such as ".isra.0" or ".cold", to the copies and parts that they make.
  std::string original = symbol.substr(0, symbol.find('.'));
  if (demangler.partialDemangle(original.c_str()) || !demangler.isFunction()) return original;
  const std::unique_ptr<char, decltype(&std::free)> name(
      demangler.getFunctionName(nullptr, nullptr), &std::free);
  return name ? absl::StrReplaceAll(name.get(), {{"(anonymous namespace)::", ""}}) : original;
}

constexpr const char* kThisProgram = "/proc/self/exe";

// An instruction, by its place in a program or a shared library.
struct Call {
  std::string module;
  uint64_t address = 0;
};

std::optional<Call> CallBefore(void* return_address) {
  Dl_info symbol;
  void* extra = nullptr;
  if (dladdr1(return_address, &symbol, &extra, RTLD_DL_LINKMAP) == 0) return std::nullopt;
  const auto* module = static_cast<const link_map*>(extra);
  return Call{module->l_name[0] != '\0' ? module->l_name : kThisProgram,
              reinterpret_cast<uintptr_t>(return_address) - module->l_addr - 1};
}

// Bazel compiles in a folder of this name, wherever that is.
std::string WithoutBuildFolder(std::string_view path) {
  constexpr std::string_view kFolder = "/proc/self/cwd/";
  if (path.starts_with(kFolder)) path.remove_prefix(kFolder.size());
  return fs::path(path).lexically_normal();
}

// The debugging information of the process's modules, each read when it is first needed.
class Modules {
 public:
  static Modules& Get() {
    static auto* const modules = new Modules;
    return *modules;
  }

  std::vector<SourceFrame> FramesOf(const Call& call) {
    const std::scoped_lock lock(mutex_);
    auto inlined = symbolizer_.symbolizeInlinedCode(call.module, {call.address});
    if (!inlined) {
      llvm::consumeError(inlined.takeError());
      return {};
    }
    std::vector<SourceFrame> frames;
    for (uint32_t i = 0; i < inlined->getNumberOfFrames(); ++i) {
      const llvm::DILineInfo& line = inlined->getFrame(i);
      if (line.Line == 0) continue;
      frames.push_back({.function = ShortName(line.FunctionName),
                        .file = WithoutBuildFolder(line.FileName),
                        .line = static_cast<int>(line.Line),
                        .column = static_cast<int>(line.Column)});
    }
    return frames;
  }

  // One for each file of that name in the call's translation unit; empty where it has none.
  std::vector<std::optional<llvm::MD5::MD5Result>> ChecksumsOf(const Call& call,
                                                               const fs::path& name) {
    const std::scoped_lock lock(mutex_);
    llvm::DWARFContext* dwarf = DwarfOf(call.module);
    llvm::DWARFUnit* unit =
        dwarf != nullptr ? dwarf->getCompileUnitForCodeAddress(call.address) : nullptr;
    const auto* table = unit != nullptr ? dwarf->getLineTableForUnit(unit) : nullptr;
    if (table == nullptr) return {};
    std::vector<std::optional<llvm::MD5::MD5Result>> checksums;
    for (const auto& file : table->Prologue.FileNames) {
      if (fs::path(llvm::dwarf::toString(file.Name, "")).filename() != name) continue;
      checksums.push_back(table->Prologue.ContentTypes.HasMD5 ? std::optional(file.Checksum)
                                                              : std::nullopt);
    }
    return checksums;
  }

 private:
  struct Module {
    llvm::object::OwningBinary<llvm::object::ObjectFile> file;
    std::unique_ptr<llvm::DWARFContext> dwarf;
  };

  llvm::DWARFContext* DwarfOf(const std::string& path) {
    const auto [entry, is_new] = modules_.try_emplace(path);
    Module& module = entry->second;
    if (!is_new) return module.dwarf.get();
    auto file = llvm::expectedToOptional(llvm::object::ObjectFile::createObjectFile(path));
    if (!file) return nullptr;
    module.file = *std::move(file);
    module.dwarf = llvm::DWARFContext::create(*module.file.getBinary(),
                                              llvm::DWARFContext::ProcessDebugRelocations::Process,
                                              nullptr, "", llvm::consumeError, llvm::consumeError);
    return module.dwarf.get();
  }

  std::mutex mutex_;
  llvm::symbolize::LLVMSymbolizer symbolizer_{{.Demangle = false}};
  std::map<std::string, Module> modules_;
};

}  // namespace

std::vector<SourceFrame> Symbolize(void* return_address) {
  const std::optional<Call> call = CallBefore(return_address);
  return call ? Modules::Get().FramesOf(*call) : std::vector<SourceFrame>();
}

bool WasCompiledFrom(std::span<void* const> return_addresses, const fs::path& source,
                     std::string_view contents) {
  const std::optional actual = llvm::MD5::hash(llvm::arrayRefFromStringRef(contents));
  std::optional<fs::path> module;
  bool differs = false;
  for (void* const address : return_addresses) {
    const std::optional<Call> call = CallBefore(address);
    if (!call) continue;
    for (const auto& checksum : Modules::Get().ChecksumsOf(*call, source.filename())) {
      if (checksum == actual) return true;
      differs |= checksum.has_value();
      if (!module) module = call->module;
    }
  }
  std::error_code ignored;
  return !differs && fs::last_write_time(source, ignored) <=
                         fs::last_write_time(module.value_or(kThisProgram), ignored);
}

}  // namespace sluice
