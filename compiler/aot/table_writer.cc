#include "compiler/aot/table_writer.h"

#include "core/diagnostics/error.h"

namespace sluice::aot {

// LLVM keeps one copy of each constant, so equal contents have equal addresses.
llvm::GlobalVariable* TableWriter::Store(llvm::Constant* value) {
  llvm::GlobalVariable*& global = stored_[value];
  if (global == nullptr) {
    global = new llvm::GlobalVariable(module_, value->getType(), /*isConstant=*/true,
                                      llvm::GlobalValue::PrivateLinkage, value);
  }
  return global;
}

llvm::Constant* TableWriter::AddressOf(const Fields& fields) {
  return fields.empty() ? Null() : Store(llvm::ConstantStruct::getAnon(fields));
}

llvm::Constant* TableWriter::Null() const {
  return llvm::ConstantPointerNull::get(llvm::PointerType::getUnqual(module_.getContext()));
}

llvm::Constant* TableWriter::Function(const std::string& symbol) {
  return llvm::cast<llvm::Constant>(
      module_.getOrInsertFunction(symbol, llvm::Type::getVoidTy(module_.getContext())).getCallee());
}

llvm::Constant* TableWriter::Weight(const Tensor& tensor) {
  const llvm::StringRef bytes(reinterpret_cast<const char*>(tensor.bytes().data()),
                              tensor.bytes().size());
  llvm::Constant* contents =
      llvm::ConstantDataArray::getString(module_.getContext(), bytes, /*AddNull=*/false);
  if (!stored_.contains(contents)) weight_bytes_ += std::ssize(bytes);
  llvm::GlobalVariable* global = Store(contents);
  global->setAlignment(llvm::Align(64));
  // Apart from the code and its own data, which must stay within 2 GB of each other.
  if (module_.getTargetTriple().isX86()) global->setCodeModel(llvm::CodeModel::Large);
  return global;
}

void TableWriter::Append(Fields& fields, int64_t number) const {
  fields.push_back(
      llvm::ConstantInt::getSigned(llvm::Type::getInt64Ty(module_.getContext()), number));
}

void TableWriter::Append(Fields& fields, const std::string& text) {
  fields.push_back(Store(llvm::ConstantDataArray::getString(module_.getContext(), text)));
}

void TableWriter::Append(Fields& fields, const Fields& more) {
  fields.insert(fields.end(), more.begin(), more.end());
}

void TableWriter::RequireSize(const Fields& fields, size_t bytes) {
  if (fields.size() * sizeof(int64_t) != bytes)
    Fail("internal", "a record of %d bytes was given %d fields", bytes, fields.size());
}

}  // namespace sluice::aot
