#pragma once

#include <string>
#include <vector>

#include "core/tensor.h"
#include "executor/library/tables.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/Module.h"

namespace sluice::aot {

// Writes the records of support/tables.h as constants of a module.
class TableWriter {
 public:
  // One or more fields of eight bytes.
  using Fields = std::vector<llvm::Constant*>;

  explicit TableWriter(llvm::Module& module) : module_(module) {}

  // Each field is a number, a string, a pointer, or fields that are already made.
  template <typename T, typename... Values>
  Fields Record(const Values&... values) {
    Fields fields;
    (Append(fields, values), ...);
    RequireSize(fields, sizeof(T));
    return fields;
  }

  // A `support::Array` of what `make` gives for each item.
  template <typename Items, typename Make = std::identity>
  Fields Array(const Items& items, const Make& make = {}) {
    Fields elements;
    for (const auto& item : items) Append(elements, make(item));
    Fields array = {AddressOf(elements)};
    Append(array, std::ssize(items));
    return array;
  }

  llvm::Constant* AddressOf(const Fields& fields);
  llvm::Constant* Null() const;
  llvm::Constant* Function(const std::string& symbol);
  // Equal bytes are stored once.
  llvm::Constant* Weight(const Tensor& tensor);
  // A `support::Array` of them.
  Fields Bytes(const std::string& bytes) {
    return Record<support::Array<char>>(bytes, bytes.size());
  }
  int64_t weight_bytes() const { return weight_bytes_; }

 private:
  void Append(Fields& fields, int64_t number) const;
  void Append(Fields& fields, const std::string& text);
  static void Append(Fields& fields, llvm::Constant* pointer) { fields.push_back(pointer); }
  static void Append(Fields& fields, const Fields& more);
  static void RequireSize(const Fields& fields, size_t bytes);
  llvm::GlobalVariable* Store(llvm::Constant* value);

  llvm::Module& module_;
  llvm::DenseMap<llvm::Constant*, llvm::GlobalVariable*> stored_;
  int64_t weight_bytes_ = 0;
};

}  // namespace sluice::aot
