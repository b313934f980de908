#include "runtime/data/seek_index.h"

#include <algorithm>
#include <bit>

namespace sluice::data {
namespace {

// A shuffle further on may still hold elements of the passes before.
constexpr size_t kPassesKept = 4;

// The last few are all kept, every second one of the few before, and so on.
bool IsWorthKeeping(int64_t serial, int64_t latest) {
  return (latest - serial) >> std::countr_zero(static_cast<uint64_t>(serial)) < 4;
}

}  // namespace

void SeekIndex::Note(int64_t stage, uint64_t pass, const Mark& mark) {
  if (mark.serial < 1 || mark.position < 0 || mark.upstream < 0) return;
  const std::scoped_lock lock(mutex_);
  std::deque<Trail>& trails = by_stage_[stage];
  if (std::ranges::count(trails, pass, &Trail::pass) == 0) trails.push_back({pass});
  if (trails.size() > kPassesKept) trails.pop_front();
  std::vector<Mark>& marks = std::ranges::find(trails, pass, &Trail::pass)->marks;
  if (!marks.empty() && marks.back().serial >= mark.serial) return;
  std::erase_if(marks, [&](const Mark& old) { return !IsWorthKeeping(old.serial, mark.serial); });
  marks.push_back(mark);
}

std::optional<SeekIndex::Mark> SeekIndex::Before(int64_t stage, uint64_t pass,
                                                 int64_t position) const {
  const std::scoped_lock lock(mutex_);
  const auto trails = by_stage_.find(stage);
  if (trails == by_stage_.end()) return std::nullopt;
  std::optional<Mark> last;
  for (const Trail& trail : trails->second) {
    for (const Mark& mark : trail.marks) {
      if (trail.pass == pass && mark.position <= position) last = mark;
    }
  }
  return last;
}

void SeekIndex::AppendTo(std::vector<int64_t>& numbers) const {
  const std::scoped_lock lock(mutex_);
  for (const auto& [stage, trails] : by_stage_) {
    for (const auto& [pass, marks] : trails) {
      for (const auto& [serial, position, upstream] : marks)
        numbers.insert(numbers.end(),
                       {stage, static_cast<int64_t>(pass), serial, position, upstream});
    }
  }
}

void SeekIndex::Assign(std::span<const int64_t> numbers) {
  {
    const std::scoped_lock lock(mutex_);
    by_stage_.clear();
  }
  for (; numbers.size() >= kNumbersPerMark; numbers = numbers.subspan(kNumbersPerMark))
    Note(numbers[0], numbers[1], {numbers[2], numbers[3], numbers[4]});
}

}  // namespace sluice::data
