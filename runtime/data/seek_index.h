#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

namespace sluice::data {

// What a pipeline has learnt that lets it skip far: where a repeat's epochs start, if their length
// is not known, and how far a filter had read. They are facts about the data, so they hold however
// far a prefetch has run ahead, and losing one costs only time. The older, the fewer are kept.
class SeekIndex {
 public:
  struct Mark {
    int64_t serial;    // It counts the marks of its pass, from 1.
    int64_t position;  // Of the stage.
    int64_t upstream;  // The epoch that starts there, or the position of the stage's input.
  };

  void Note(int64_t stage, uint64_t pass, const Mark& mark);
  // The last at or before a position.
  std::optional<Mark> Before(int64_t stage, uint64_t pass, int64_t position) const;

  static constexpr size_t kNumbersPerMark = 5;
  void AppendTo(std::vector<int64_t>& numbers) const;
  void Assign(std::span<const int64_t> numbers);

 private:
  struct Trail {
    uint64_t pass;
    std::vector<Mark> marks;
  };

  mutable std::mutex mutex_;
  std::map<int64_t, std::deque<Trail>> by_stage_;
};

}  // namespace sluice::data
