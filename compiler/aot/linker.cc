#include "compiler/aot/linker.h"

#include <mutex>

#include "compiler/aot/temporary_folder.h"
#include "core/error.h"
#include "core/io/mapped_file.h"
#include "lld/Common/Driver.h"
#include "llvm/ObjCopy/ConfigManager.h"
#include "llvm/ObjCopy/ObjCopy.h"
#include "llvm/Object/ArchiveWriter.h"
#include "llvm/Object/ObjectFile.h"
#include "llvm/Support/Signals.h"

LLD_HAS_DRIVER(elf)

namespace sluice::aot {
namespace {

// NOLINTBEGIN(modernize-avoid-c-arrays): their lengths come from the files.
constexpr uint8_t kSupportForX86[] = {
#include "compiler/aot/support/x86_64.inc"
};
constexpr uint8_t kSupportForArm[] = {
#include "compiler/aot/support/aarch64.inc"
};
// NOLINTEND(modernize-avoid-c-arrays)

// Before glibc 2.34, threads had a library of their own. Since then it is there, but empty.
constexpr std::array kSystemLibraries = {"libm.so.6", "libpthread.so.0", "libc.so.6"};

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
                       const std::vector<std::string>& exports, bool is_x86) {
  const TemporaryFolder folder;
  const llvm::ArrayRef<uint8_t> support =
      is_x86 ? llvm::ArrayRef(kSupportForX86) : llvm::ArrayRef(kSupportForArm);
  std::vector<std::string> arguments = {"--relocatable", "-o", folder.PathOf("all.o"),
                                        folder.Write("support.o", llvm::toStringRef(support))};
  for (const std::string_view object : objects)
    arguments.push_back(folder.Write(std::to_string(arguments.size()) + ".o", object));
  RunLinker(arguments, is_x86);

  const MappedFile all(folder.PathOf("all.o"));
  const auto object = OrFail(llvm::object::ObjectFile::createObjectFile({all.bytes(), "all.o"}));
  RequireOnlyLibc(*object);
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

std::string LinkShared(std::string_view object, const std::string& soname, bool is_x86) {
  const TemporaryFolder folder;
  const std::string output = folder.PathOf("model.so");
  std::vector<std::string> arguments = {
      "-shared", "--soname=" + soname,           "--eh-frame-hdr", "-znow", "-o",
      output,    folder.Write("model.o", object)};
  // Empty libraries of the right names put those names among the dependencies.
  const std::string nothing = folder.Write("nothing", "");
  for (const std::string name : kSystemLibraries) {
    RunLinker({"-shared", "--soname=" + name, "-o", folder.PathOf(name), nothing}, is_x86);
    arguments.push_back(folder.PathOf(name));
  }
  RunLinker(arguments, is_x86);
  return std::string(MappedFile(output).bytes());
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
