#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace sluice::train {

// How far a training has come.
struct Standing {
  int64_t step = 0;
  std::optional<int64_t> last_step;
  double loss = 0;
  double steps_per_second = 0;  // Zero if it is not known yet.
};

// "step 1200 of 5000: loss 0.3121, 41.2 steps/s, 1:32 left".
std::string AsLine(const Standing& standing);
// The same around a bar, in at most so many columns.
std::string AsBar(const Standing& standing, int columns);

// Lines for the user. On a terminal, a bar stays below them; elsewhere there is a line now and
// then.
class Progress {
 public:
  // Without `log`, it writes to the standard error stream.
  explicit Progress(std::function<void(std::string_view line)> log);
  ~Progress() { EraseBar(); }
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  void Log(std::string_view line);
  void AfterStep(int64_t step, std::optional<int64_t> last_step, double loss);
  // The last standing, as a line, unless that has been shown.
  void Finish();

  double steps_per_second() const { return standing_.steps_per_second; }

 private:
  using Clock = std::chrono::steady_clock;

  void EraseBar();

  std::function<void(std::string_view)> log_;
  bool is_terminal_;
  bool has_bar_ = false;
  bool is_logged_ = true;
  Standing standing_;
  // The first step compiles, so the rate is taken from its end.
  std::optional<int64_t> first_step_;
  Clock::time_point first_step_end_;
  Clock::time_point last_shown_;
  int64_t steps_taken_ = 0;
};

}  // namespace sluice::train
