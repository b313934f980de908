#include "runtime/data/element_slots.h"

#include <cstring>

namespace sluice::data {
namespace {

// A row of a larger tensor costs only its handle. A whole tensor costs some hundreds of bytes more.
constexpr size_t kMaxBytesOfRows = sizeof(Parts);
constexpr size_t kMaxRecordBytes = 1024;
constexpr size_t kPageBytes = 64 << 10;
// Whoever keeps one unpacked element keeps this much.
constexpr size_t kUnpackedBytes = 4096;

}  // namespace

void ElementSlots::ChooseLayout(const Parts& first) {
  has_layout_ = true;
  for (const Part& part : first) record_bytes_ += part.bytes().size();
  const bool are_rows = std::ranges::all_of(first, &Part::is_row);
  if (record_bytes_ == 0 || record_bytes_ > (are_rows ? kMaxBytesOfRows : kMaxRecordBytes)) return;
  for (const Part& part : first)
    columns_.push_back({part.dtype(), part.dims(), part.bytes().size()});
}

bool ElementSlots::Fits(const Parts& element) const {
  return std::ranges::equal(element, columns_, [](const Part& part, const Column& column) {
    return part.dtype() == column.dtype && part.dims() == column.dims;
  });
}

std::byte* ElementSlots::RecordAt(size_t slot) {
  const size_t per_page = kPageBytes / record_bytes_;
  while (pages_.size() <= slot / per_page) pages_.emplace_back(per_page * record_bytes_);
  return &pages_[slot / per_page][slot % per_page * record_bytes_];
}

void ElementSlots::Unpack() {
  std::vector<Parts> plain;
  for (size_t slot = 0; slot < size_; ++slot) plain.push_back(Take(slot));
  plain_ = std::move(plain);
  columns_.clear();
  pages_.clear();
}

void ElementSlots::Put(size_t slot, Parts element) {
  if (!has_layout_) ChooseLayout(element);
  if (!columns_.empty() && !Fits(element)) Unpack();
  if (columns_.empty()) {
    plain_.resize(size_);
    plain_[slot] = std::move(element);
    return;
  }
  std::byte* next = RecordAt(slot);
  for (const Part& part : element) next = std::ranges::copy(part.bytes(), next).out;
}

Parts ElementSlots::Take(size_t slot) {
  if (columns_.empty()) return std::exchange(plain_[slot], {});
  if (rows_left_ == 0) {
    const auto rows = static_cast<int64_t>(kUnpackedBytes / record_bytes_);
    for (Column& column : columns_) {
      Dims dims = column.dims;
      dims.insert(dims.begin(), rows);
      Tensor block = Tensor::Uninitialized(column.dtype, dims);
      column.rows = block.mutable_bytes().data();
      column.first_row = Part::FirstRow(std::move(block));
    }
    rows_left_ = rows;
  }
  const int64_t row = --rows_left_;
  const std::byte* next = RecordAt(slot);
  Parts element;
  for (const Column& column : columns_) {
    std::memcpy(column.rows + (row * column.bytes), next, column.bytes);
    next += column.bytes;
    element.push_back(column.first_row.Row(row));
  }
  return element;
}

void ElementSlots::Remove(size_t slot) {
  --size_;
  if (columns_.empty()) {
    std::swap(plain_[slot], plain_.back());
    plain_.pop_back();
  } else {
    std::memmove(RecordAt(slot), RecordAt(size_), record_bytes_);
  }
}

}  // namespace sluice::data
