#include "compiler/codegen/compiler_identity.h"

#include <link.h>

#include <span>

#include "llvm/Support/MathExtras.h"
#include "llvm/TargetParser/Host.h"
#include "mlir/IR/Verifier.h"

namespace sluice::codegen {

// The build makes it from the files of this folder and of each device's.
extern const char kSourceDigest[];  // NOLINT(modernize-avoid-c-arrays)

namespace {

std::string BuildIdAmong(std::string_view notes, uint64_t alignment) {
  while (notes.size() >= sizeof(ElfW(Nhdr))) {
    const auto* note = reinterpret_cast<const ElfW(Nhdr)*>(notes.data());
    const uint64_t start = llvm::alignTo(sizeof(*note) + note->n_namesz, alignment);
    const uint64_t end = llvm::alignTo(start + note->n_descsz, alignment);
    if (end > notes.size()) break;
    if (note->n_type == NT_GNU_BUILD_ID && notes.substr(sizeof(*note)).starts_with("GNU"))
      return std::string(notes.substr(start, note->n_descsz));
    notes.remove_prefix(end);
  }
  return "";
}

// The linker's hash of the program or library that holds `code`, or nothing.
std::string BuildIdAt(const void* code) {
  struct Search {
    uintptr_t address;
    std::string id;
  } search = {reinterpret_cast<uintptr_t>(code)};
  const auto visit = [](dl_phdr_info* object, size_t, void* data) {
    auto& [address, id] = *static_cast<Search*>(data);
    const std::span segments(object->dlpi_phdr, object->dlpi_phnum);
    const auto holds_code = [&](const auto& segment) {
      return segment.p_type == PT_LOAD &&
             address - object->dlpi_addr - segment.p_vaddr < segment.p_memsz;
    };
    if (std::ranges::none_of(segments, holds_code)) return 0;
    for (const auto& segment : segments) {
      if (segment.p_type != PT_NOTE) continue;
      // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers.
      const auto* notes = reinterpret_cast<const char*>(object->dlpi_addr + segment.p_vaddr);
      id += BuildIdAmong({notes, segment.p_memsz}, std::max<uint64_t>(segment.p_align, 4));
    }
    return 1;
  };
  dl_iterate_phdr(visit, &search);
  return search.id;
}

}  // namespace

// A version number would miss a distribution's patches. The build id of Sluice's own code would
// change with each build of a program that it is linked into.
std::optional<std::string> CompilerIdentity() {
  const std::string llvm = BuildIdAt(reinterpret_cast<const void*>(&llvm::sys::getProcessTriple));
  const std::string mlir = BuildIdAt(reinterpret_cast<const void*>(&mlir::verify));
  if (llvm.empty() || mlir.empty()) return std::nullopt;
  return kSourceDigest + llvm + mlir;
}

std::optional<std::string> ProgramIdentity() {
  const std::string id = BuildIdAt(static_cast<const void*>(kSourceDigest));
  return id.empty() ? std::nullopt : std::optional(id);
}

}  // namespace sluice::codegen
