#include "runtime/train/progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>

#include <utility>
#include "absl/strings/str_format.h"

namespace sluice::train {
namespace {

constexpr std::chrono::milliseconds kBetweenBars(100);
constexpr std::chrono::seconds kBetweenLines(10);
constexpr int64_t kLossMemory = 50;  // Steps, in the moving average that is shown.
constexpr int kNarrowestBar = 10;
constexpr int kWidestBar = 40;
constexpr double kLongestForecast = 1e9;

std::string ClockTime(double seconds) {
  const int64_t whole = std::llround(std::clamp(seconds, 0.0, kLongestForecast));
  if (whole < 3600) return absl::StrFormat("%d:%02d", whole / 60, whole % 60);
  return absl::StrFormat("%d:%02d:%02d", whole / 3600, whole / 60 % 60, whole % 60);
}

std::string Figures(const Standing& standing) {
  std::string text = absl::StrFormat("loss %#.4g", standing.loss);
  const double rate = standing.steps_per_second;
  if (rate <= 0) return text;
  text += rate < 1 ? absl::StrFormat(", %.1f s/step", 1 / rate)
                   : absl::StrFormat(", %.1f steps/s", rate);
  if (const int64_t left = standing.last_step.value_or(0) - standing.step; left > 0)
    text += ", " + ClockTime(static_cast<double>(left) / rate) + " left";
  return text;
}

bool ErrorStreamIsTerminal() {
  const char* kind = std::getenv("TERM");
  return isatty(STDERR_FILENO) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
}

int TerminalColumns() {
  winsize size = {};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

std::string AsLine(const Standing& standing) {
  const std::string total = standing.last_step ? " of " + std::to_string(*standing.last_step) : "";
  return absl::StrFormat("step %d%s: %s", standing.step, total, Figures(standing));
}

std::string AsBar(const Standing& standing, int columns) {
  // The figures get a fixed share, so that the bar keeps its width as they change.
  constexpr int kFiguresColumns = 45;
  if (!standing.last_step) return AsLine(standing).substr(0, columns);
  const std::string total = std::to_string(*standing.last_step);
  const std::string count =
      absl::StrFormat("%*d/%s", static_cast<int>(total.size()), standing.step, total);
  const int width =
      std::min(columns - static_cast<int>(count.size()) - 4 - kFiguresColumns, kWidestBar);
  if (width < kNarrowestBar) return AsLine(standing).substr(0, columns);
  const double share =
      static_cast<double>(standing.step) / std::max(static_cast<double>(*standing.last_step), 1.0);
  std::string bar(static_cast<size_t>(std::clamp(share, 0.0, 1.0) * width), '=');
  bar += '>';
  bar.resize(width, ' ');
  return absl::StrFormat("%s [%s] %s", count, bar, Figures(standing)).substr(0, columns);
}

Progress::Progress(std::function<void(std::string_view line)> log)
    : log_(std::move(log)), is_terminal_(!log_ && ErrorStreamIsTerminal()) {
  if (!log_)
    log_ = [](std::string_view line) { std::fputs((std::string(line) + "\n").c_str(), stderr); };
}

void Progress::Log(std::string_view line) {
  EraseBar();
  log_(line);
}

void Progress::AfterStep(int64_t step, std::optional<int64_t> last_step, double loss) {
  const Clock::time_point now = Clock::now();
  const bool is_first = !first_step_;
  if (is_first) {
    first_step_ = step;
    first_step_end_ = now;
  }
  const double seconds = std::chrono::duration<double>(now - first_step_end_).count();
  const double weight = 1.0 / static_cast<double>(std::min(++steps_taken_, kLossMemory));
  standing_ = {step, last_step,
               std::isfinite(standing_.loss) ? std::lerp(standing_.loss, loss, weight) : loss,
               seconds > 0 ? static_cast<double>(step - first_step_.value()) / seconds : 0};
  is_logged_ = false;
  if (last_step && step >= *last_step) return Finish();
  if (is_terminal_ && (!has_bar_ || now - last_shown_ >= kBetweenBars)) {
    // In the last column, some terminals would move to the next line.
    std::fputs(("\r" + AsBar(standing_, TerminalColumns() - 1) + "\x1b[K").c_str(), stderr);
    has_bar_ = true;
    last_shown_ = now;
  } else if (!is_terminal_ && (is_first || now - last_shown_ >= kBetweenLines)) {
    Finish();
    last_shown_ = now;
  }
}

void Progress::Finish() {
  if (!std::exchange(is_logged_, true)) Log(AsLine(standing_));
}

void Progress::EraseBar() {
  if (std::exchange(has_bar_, false)) std::fputs("\r\x1b[K", stderr);
}

}  // namespace sluice::train
