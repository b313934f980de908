#include "compiler/aot/library.h"

#include "compiler/aot/description_format.h"
#include "compiler/aot/linker.h"
#include "compiler/aot/model_code.h"
#include "compiler/aot/model_object.h"
#include "llvm/Object/Archive.h"
#include "llvm/Object/ELFObjectFile.h"

namespace sluice::aot {
namespace {

constexpr std::string_view kElfMagic = "\177ELF";

// Finds the descriptions in a file.
class Reader {
 public:
  explicit Reader(const std::string& file) : file_(file) {}

  LibraryView Read(std::string_view bytes) && {
    bytes.starts_with(kElfMagic) ? ReadElf(bytes) : ReadArchive(bytes);
    if (found_.empty())
      Fail("invalid-file", "`%s` is native code, but not a model that Sluice compiled", file_);
    if (found_.size() > 1)
      Fail("invalid-file", "`%s` holds %d compiled models, and not one", file_, found_.size());
    return std::move(found_[0]);
  }

 private:
  void Require(llvm::Error error) const {
    if (error) {
      Fail("invalid-file", "`%s` is native code that is damaged or cut short: %s", file_,
           llvm::toString(std::move(error)));
    }
  }

  template <typename T>
  T Take(llvm::Expected<T> result) const {
    Require(result.takeError());
    return std::move(*result);
  }

  void ReadElf(std::string_view bytes) {
    const auto elf = Take(llvm::object::ObjectFile::createELFObjectFile({bytes, file_}));
    for (const llvm::object::SectionRef section : elf->sections()) {
      if (Take(section.getName()) != kDescriptionSection) continue;
      // A program that several models were linked into has their descriptions in one section.
      for (const llvm::StringRef text : llvm::split(Take(section.getContents()), '\0')) {
        if (!text.empty())
          found_.push_back({Decode(text, file_), bytes, !elf->isRelocatableObject()});
      }
    }
  }

  void ReadArchive(std::string_view bytes) {
    const auto archive = Take(llvm::object::Archive::create({bytes, file_}));
    std::vector<llvm::object::Archive::Child> members;
    llvm::Error error = llvm::Error::success();
    for (const auto& member : archive->children(error)) members.push_back(member);
    Require(std::move(error));
    for (const auto& member : members) {
      const llvm::StringRef contents = Take(member.getBuffer());
      if (contents.starts_with(kElfMagic)) ReadElf(contents);
    }
  }

  const std::string& file_;
  std::vector<LibraryView> found_;
};

}  // namespace

Library BuildLibrary(const LibraryRequest& request) {
  ModelCode model = CompileModel(request);
  ModelObject own = WriteModelObject(model);
  model.functions.clear();  // Each step from here on holds a copy of the weights.
  std::vector<std::string_view> objects = {own.bytes};
  for (const auto& [symbol, object] : model.objects) objects.push_back(object);
  std::string bytes = LinkObject(objects, own.exports, model.description);
  std::string().swap(own.bytes);
  if (request.kind == OutputKind::kShared)
    bytes = LinkShared(bytes, request.file_name, model.description);
  if (request.kind == OutputKind::kStatic)
    bytes = MakeArchive(bytes, model.description.name + ".o");
  return {std::move(model.description), std::move(bytes)};
}

bool LooksNative(std::string_view bytes) {
  return bytes.starts_with(kElfMagic) || bytes.starts_with(llvm::object::ArchiveMagic);
}

LibraryView ReadLibrary(std::string_view bytes, const std::string& file) {
  if (!LooksNative(bytes)) Fail("invalid-file", "`%s` is not a compiled library", file);
  return Reader(file).Read(bytes);
}

}  // namespace sluice::aot
