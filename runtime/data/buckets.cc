#include <algorithm>

#include "runtime/data/stages.h"

namespace sluice::data {
namespace {

class BucketCursor : public Cursor {
 public:
  BucketCursor(std::unique_ptr<Cursor> input, Batching batching, Dims boundaries, int64_t part)
      : input_(std::move(input)),
        batching_(std::move(batching)),
        boundaries_(std::move(boundaries)),
        part_(part),
        buckets_(boundaries_.size() + 1) {}

 protected:
  bool Produce(Parts& element) override {
    for (Parts row; input_->Next(row);) {
      if (part_ < 0 || part_ >= std::ssize(row) || row[part_].dims().empty())
        Fail("invalid-argument", "an element has no part %d with a length to go by", part_);
      const auto number = std::ranges::count_if(
          boundaries_, [&](int64_t start) { return start <= row[part_].dims()[0]; });
      std::vector<Parts>& bucket = buckets_[number];
      bucket.push_back(std::exchange(row, {}));
      if (std::ssize(bucket) == batching_.size) return Empty(bucket, element);
    }
    const auto left = std::ranges::find(buckets_, false, &std::vector<Parts>::empty);
    return !batching_.drop_remainder && left != buckets_.end() && Empty(*left, element);
  }

 private:
  bool Empty(std::vector<Parts>& bucket, Parts& batch) const {
    batch = ToParts(StackPadded(bucket, batching_.fills));
    bucket.clear();
    return true;
  }

  std::unique_ptr<Cursor> input_;
  Batching batching_;
  Dims boundaries_;
  int64_t part_;
  std::vector<std::vector<Parts>> buckets_;
};

}  // namespace

Stage Bucketed(Stage input, const Batching& batching, const Dims& boundaries, int64_t part) {
  return {[=, input = std::move(input)](uint64_t pass) {
    return std::make_unique<BucketCursor>(input.Open(pass), batching, boundaries, part);
  }};
}

}  // namespace sluice::data
