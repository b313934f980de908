#pragma once

#include <vector>

#include "runtime/data/parts.h"

namespace sluice::data {

// An array of elements. Small ones of one type are kept as their bytes alone, as the handles of
// tensors would take many times that.
class ElementSlots {
 public:
  explicit ElementSlots(size_t size = 0) : size_(size) {}

  size_t size() const { return size_; }
  void Append(Parts element) { Put(size_++, std::move(element)); }
  void Put(size_t slot, Parts element);
  // The slot must then be filled or removed.
  Parts Take(size_t slot);
  // The last takes its place.
  void Remove(size_t slot);

 private:
  // Where one part of packed elements is unpacked to: the rows of a tensor.
  struct Column {
    DType dtype;
    Dims dims;
    size_t bytes;
    Part first_row;
    std::byte* rows = nullptr;
  };

  void ChooseLayout(const Parts& first);
  bool Fits(const Parts& element) const;
  void Unpack();
  std::byte* RecordAt(size_t slot);

  size_t size_;
  bool has_layout_ = false;
  std::vector<Parts> plain_;

  std::vector<Column> columns_;  // None unless the elements are packed.
  size_t record_bytes_ = 0;
  std::vector<std::vector<std::byte>> pages_;
  int64_t rows_left_ = 0;  // Of the columns' tensors.
};

}  // namespace sluice::data
