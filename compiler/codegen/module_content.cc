#include "compiler/codegen/module_content.h"

#include "llvm/Support/LEB128.h"

namespace sluice::codegen {
namespace {

// Each value, block, name, type and attribute gets a number when it is first mentioned. The last
// three are printed then, and never again.
class ContentWriter {
 public:
  explicit ContentWriter(std::string& bytes) : stream_(bytes) {}

  void Write(mlir::Operation& op) {
    Spell(op.getName());
    Spell(op.getPropertiesAsAttribute());
    Spell(op.getRawDictionaryAttrs());
    List(op.getOperands(), [&](mlir::Value value) { Mention(value.getAsOpaquePointer()); });
    List(op.getResults(), [&](mlir::Value value) { Define(value); });
    List(op.getSuccessors(), [&](mlir::Block* block) { Mention(block); });
    List(op.getRegions(), [&](mlir::Region& region) {
      List(region, [&](mlir::Block& block) {
        Mention(&block);
        List(block.getArguments(), [&](mlir::Value value) { Define(value); });
        List(block, [&](mlir::Operation& inner) { Write(inner); });
      });
    });
  }

 private:
  template <typename Items, typename WriteItem>
  void List(Items&& items, const WriteItem& write) {
    llvm::encodeULEB128(llvm::range_size(items), stream_);
    for (auto&& item : items) write(item);
  }

  // Whether it is new.
  bool Mention(const void* thing) {
    const auto [entry, is_new] = numbers_.try_emplace(thing, numbers_.size());
    llvm::encodeULEB128(entry->second, stream_);
    return is_new;
  }

  template <typename Uniqued>
  void Spell(Uniqued uniqued) {
    if (Mention(uniqued.getAsOpaquePointer())) stream_ << uniqued << '\0';
  }

  void Define(mlir::Value value) {
    Mention(value.getAsOpaquePointer());
    Spell(value.getType());
  }

  llvm::raw_string_ostream stream_;
  llvm::DenseMap<const void*, uint32_t> numbers_;
};

}  // namespace

std::string ContentOf(mlir::Operation* op) {
  std::string bytes;
  ContentWriter(bytes).Write(*op);
  return bytes;
}

}  // namespace sluice::codegen
