#include "core/symbolizer.h"

#include <dlfcn.h>
#include <link.h>

#include <cstdlib>
#include <mutex>

#include "absl/strings/str_replace.h"
#include "llvm/DebugInfo/Symbolize/Symbolize.h"
#include "llvm/Demangle/Demangle.h"

namespace sluice {
namespace {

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

void AppendFrames(llvm::symbolize::LLVMSymbolizer& symbolizer, void* return_address,
                  std::vector<SourceFrame>& frames) {
  Dl_info symbol;
  void* extra = nullptr;
  if (dladdr1(return_address, &symbol, &extra, RTLD_DL_LINKMAP) == 0) return;
  const auto* module = static_cast<const link_map*>(extra);
  const std::string path = module->l_name[0] != '\0' ? module->l_name : "/proc/self/exe";
  // One byte back lies inside the call, whose line is the one wanted.
  const uint64_t address = reinterpret_cast<uintptr_t>(return_address) - module->l_addr - 1;
  auto inlined = symbolizer.symbolizeInlinedCode(path, {address});
  if (!inlined) {
    llvm::consumeError(inlined.takeError());
    return;
  }
  for (uint32_t i = 0; i < inlined->getNumberOfFrames(); ++i) {
    const llvm::DILineInfo& line = inlined->getFrame(i);
    if (line.Line == 0) continue;
    frames.push_back({.function = ShortName(line.FunctionName),
                      .file = line.FileName,
                      .line = static_cast<int>(line.Line),
                      .column = static_cast<int>(line.Column)});
  }
}

}  // namespace

std::vector<SourceFrame> Symbolize(std::span<void* const> return_addresses) {
  static std::mutex mutex;
  static auto* const symbolizer = new llvm::symbolize::LLVMSymbolizer({.Demangle = false});
  const std::scoped_lock lock(mutex);
  std::vector<SourceFrame> frames;
  for (void* address : return_addresses) AppendFrames(*symbolizer, address, frames);
  return frames;
}

}  // namespace sluice
