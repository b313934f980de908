// What a snapshot holds of an iterator and of a queue.

#pragma once

#include <functional>
#include <string>
#include <vector>

#include "runtime/data/parts.h"

namespace sluice::data {

struct SavedIterator {
  Tensor position;
  // The indices of elements before the position that no run has finished with. They come again.
  std::vector<int64_t> unused;
  // See `Fingerprint`. Empty if the data is not known.
  std::vector<int64_t> fingerprint;
  // Called, by the first run that takes an element, if the position turns out to be of other data.
  // The iterator then starts from the beginning. Without this function, that run fails.
  std::function<void(const std::string& reason)> on_other_data;
};

struct SavedQueue {
  std::vector<Parts> elements;
  int64_t draws = 0;  // How many random numbers a shuffling queue has used.
  bool is_closed = false;
};

}  // namespace sluice::data
