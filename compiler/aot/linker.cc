#include "compiler/aot/linker.h"

#include <mutex>

#include "compiler/aot/support_objects.h"
#include "compiler/aot/temporary_folder.h"
#include "core/diagnostics/error.h"
#include "core/io/input_file.h"
#include "lld/Common/Driver.h"
#include "llvm/ObjCopy/ConfigManager.h"
#include "llvm/ObjCopy/ObjCopy.h"
#include "llvm/Object/ArchiveWriter.h"
#include "llvm/Object/ObjectFile.h"
#include "llvm/Support/Signals.h"

LLD_HAS_DRIVER(elf)

namespace sluice::aot {
namespace {

bool IsForX86(const LibraryDescription& library) { return library.architecture == "x86-64"; }

// Before glibc 2.34, threads and `dlopen` had libraries of their own. They are still there, but
// empty.
std::vector<std::string> DependenciesOf(const LibraryDescription& library) {
  std::vector<std::string> names = {"libm.so.6", "libpthread.so.0", "libc.so.6"};
  if (library.device == Device::kCuda)
    names.insert(names.begin(), {"libstdc++.so.6", "libgcc_s.so.1", "libdl.so.2"});
  return names;
}

void OrFail(llvm::Error error) {
  if (error) Fail("internal", "cannot link the library: %s", llvm::toString(std::move(error)));
}

template <typename T>
T OrFail(llvm::Expected<T> result) {
  OrFail(result.takeError());
  return std::move(*result);
}

void RunLinker(const std::vector<std::string>& arguments, bool is_x86) {
  // LLD has global state. A mapped output would turn a full disk into a signal.
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  std::vector<const char*> words = {"ld.lld", "-m", is_x86 ? "elf_x86_64" : "aarch64linux",
                                    "--threads=1", "--no-mmap-output-file"};
  for (const std::string& argument : arguments) words.push_back(argument.c_str());
  std::string messages;
  llvm::raw_string_ostream stream(messages);
  const int status = lld::lldMain(words, stream, stream, {{lld::Gnu, &lld::elf::link}}).retCode;
  llvm::sys::unregisterHandlers();  // Those that would remove its output are not the program's.
  if (status == 0) return;
  if (messages.find("output") != std::string::npos)
    Fail("unwritable-file", "cannot write a temporary file: %s",
         llvm::StringRef(messages).trim().str());
  Fail("internal", "cannot link the library: %s", llvm::StringRef(messages).trim().str());
}

// Such a name is a compiler's helper, which the user's link may lack.
void RequireOnlyLibc(const llvm::object::ObjectFile& object) {
  for (const llvm::object::SymbolRef symbol : object.symbols()) {
    const llvm::StringRef name = OrFail(symbol.getName());
    const bool is_undefined =
        (OrFail(symbol.getFlags()) & llvm::object::SymbolRef::SF_Undefined) != 0;
    if (is_undefined && name.starts_with("__") && name != "__tls_get_addr")
      Fail("internal", "the generated code needs `%s`, which is not in libc", name.str());
  }
}

}  // namespace

std::string LinkObject(const std::vector<std::string_view>& objects,
                       const std::vector<std::string>& exports, const LibraryDescription& library) {
  const TemporaryFolder folder;
  const bool is_x86 = IsForX86(library);
  // A group of sections would be merged with another model's, whose symbols are local too.
  std::vector<std::string> arguments = {"--relocatable", "--force-group-allocation", "-o",
                                        folder.PathOf("all.o"),
                                        folder.Write("support.o", SupportObject(is_x86))};
  if (library.device == Device::kCuda)
    arguments.push_back(folder.Write("gpu.o", GpuSupportObject()));
  for (const std::string_view object : objects)
    arguments.push_back(folder.Write(std::to_string(arguments.size()) + ".o", object));
  RunLinker(arguments, is_x86);

  const FileContents all(folder.PathOf("all.o"));
  const auto object = OrFail(llvm::object::ObjectFile::createObjectFile({all.bytes(), "all.o"}));
  if (library.device == Device::kCpu) RequireOnlyLibc(*object);
  llvm::objcopy::ConfigManager config;
  for (const std::string& symbol : exports) {
    OrFail(config.Common.SymbolsToKeepGlobal.addMatcher(llvm::objcopy::NameOrPattern::create(
        symbol, llvm::objcopy::MatchStyle::Literal, [](llvm::Error error) { return error; })));
  }
  std::string bytes;
  llvm::raw_string_ostream stream(bytes);
  OrFail(llvm::objcopy::executeObjcopyOnBinary(config, *object, stream));
  return bytes;
}

std::string LinkShared(std::string_view object, const std::string& soname,
                       const LibraryDescription& library) {
  const TemporaryFolder folder;
  const bool is_x86 = IsForX86(library);
  const std::string output = folder.PathOf("model.so");
  std::vector<std::string> arguments = {
      "-shared", "--soname=" + soname,           "--eh-frame-hdr", "-znow", "-o",
      output,    folder.Write("model.o", object)};
  // Empty libraries of the right names put those names among the dependencies.
  const std::string nothing = folder.Write("nothing", "");
  for (const std::string& name : DependenciesOf(library)) {
    RunLinker({"-shared", "--soname=" + name, "-o", folder.PathOf(name), nothing}, is_x86);
    arguments.push_back(folder.PathOf(name));
  }
  RunLinker(arguments, is_x86);
  return InputFile(output).Start(SIZE_MAX);
}

std::string MakeArchive(std::string_view object, const std::string& member_name) {
  const llvm::NewArchiveMember member({object, member_name});
  return OrFail(llvm::writeArchiveToBuffer(member, llvm::SymtabWritingMode::NormalSymtab,
                                           llvm::object::Archive::K_GNU, /*Deterministic=*/true,
                                           /*Thin=*/false))
      ->getBuffer()
      .str();
}

}  // namespace sluice::aot
