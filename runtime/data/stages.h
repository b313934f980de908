// The stages of a pipeline. Their numbers have been checked.

#pragma once

#include <functional>
#include <vector>

#include "frontend/attributes.h"
#include "runtime/data/cursor.h"
#include "runtime/data/fingerprint.h"
#include "runtime/data/seek_index.h"

namespace sluice::data {

// In sources.cc.
Stage Slices(const std::vector<Tensor>& arrays);
Stage OneElement(std::vector<Tensor> tensors);
Stage Range(int64_t start, int64_t stop, int64_t step, DType dtype);
Stream Generated(const Attributes& attributes);

// In record_sources.cc.
Stream CsvRows(const Attributes& attributes);
Stream Examples(const Attributes& attributes);

// In image_source.cc. The attributes outlive it.
Stage Images(const Attributes& attributes, Fingerprint& fingerprint);

struct Batching {
  int64_t size;
  bool drop_remainder;
  std::vector<double> fills;  // None unless the elements are to be padded.
};

// In buckets.cc.
Stage Bucketed(Stage input, const Batching& batching, const Dims& boundaries, int64_t part);

// Where one stage keeps its entries of the seek index.
struct Logbook {
  SeekIndex* seek_index;
  int64_t stage;
};

// In sequences.cc.
// Elements `first`, `first + step`..., and at most `count` of them.
Stage Strided(Stage input, int64_t first, int64_t step, int64_t count);
Stage Batched(Stage input, const Batching& batching);
Stage Zipped(std::vector<Stage> inputs);
Stage Concatenated(Stage first, Stage second);
Stage Repeated(Stage input, int64_t epochs, Logbook logbook);

// In function_stages.cc. The `key` decides the random numbers that a function draws.
using Function = std::function<std::vector<Tensor>(const Parts& element, uint64_t key)>;
Stage Mapped(Stage input, Function function);
Stage Filtered(Stage input, Function predicate, Logbook logbook);

// In shuffle.cc and prefetch.cc.
Stage Shuffled(Stage input, int64_t buffer_size, uint64_t seed, bool reshuffle);
Stage Prefetched(Stage input, int64_t count);

}  // namespace sluice::data
