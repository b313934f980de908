#include "examples/support.h"

#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <iostream>

namespace example {

Flags::Flags(int argc, char** argv, std::map<std::string, std::string> own)
    : values_(std::move(own)), usage_(argv[0]) {
  values_.insert({{"--quick", ""}, {"--seed", "1"}});
  const std::map<std::string, std::string> defaults = values_;
  for (const auto& [flag, value] : defaults)
    usage_.append(" [").append(flag).append(value.empty() ? "" : " ").append(value).append("]");
  for (int i = 1; i < argc; ++i) {
    const std::string flag = argv[i];
    if (!defaults.contains(flag)) Refuse("there is no flag " + flag);
    const bool takes_value = !defaults.at(flag).empty();
    if (takes_value && i + 1 == argc) Refuse(flag + " needs a value");
    values_[flag] = takes_value ? argv[++i] : "given";
  }
  const std::string& seed = values_["--seed"];
  const auto [end, error] = std::from_chars(seed.data(), seed.data() + seed.size(), seed_);
  if (error != std::errc() || end != seed.data() + seed.size())
    Refuse("--seed takes a whole number");
}

int64_t Flags::Count(const std::string& flag) const {
  const std::string& text = values_.at(flag);
  int64_t count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error != std::errc() || end != text.data() + text.size() || count < 0)
    Refuse(flag + " takes a whole number");
  return count;
}

void Flags::Refuse(const std::string& reason) const {
  std::cerr << reason << "\nusage, with the defaults: " << usage_ << "\n";
  std::exit(2);
}

void Show(const absl::Status& failure) {
  const bool color = isatty(STDERR_FILENO) != 0 && std::getenv("NO_COLOR") == nullptr;
  std::cerr << ToText(sluice::Diagnostics(failure), color);
}

void Must(const absl::Status& status) {
  if (status.ok()) return;
  Show(status);
  std::exit(EXIT_FAILURE);
}

Progress::Progress(std::string what, int steps)
    : what_(std::move(what)), period_(std::max(steps / 10, 1)) {}

void Progress::Add(const sluice::Tensor& loss) {
  sum_ += loss.item<float>();
  if (++step_ % period_ != 0) return;
  means_.push_back(std::exchange(sum_, 0) / period_);
  std::cout << "step " << step_ << ": " << what_ << " " << means_.back() << "\n" << std::flush;
}

void Checks::Expect(bool holds, const std::string& claim) {
  std::cout << (holds ? "ok: " : "FAILED: ") << claim << "\n";
  all_hold_ = all_hold_ && holds;
}

}  // namespace example
