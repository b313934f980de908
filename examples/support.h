// The chores that the training examples have in common: flags, failures and progress.

#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "sluice/sluice.h"

namespace example {

// Every example takes `--quick` and `--seed N`. Anything unknown ends the program with status 2.
class Flags {
 public:
  // Each of `own` has its default value, or "" if it takes none.
  Flags(int argc, char** argv, std::map<std::string, std::string> own = {});

  const std::string& operator[](const std::string& flag) const { return values_.at(flag); }
  bool Has(const std::string& flag) const { return !values_.at(flag).empty(); }
  // Refuses anything but a whole number.
  int64_t Count(const std::string& flag) const;
  bool quick() const { return Has("--quick"); }
  uint64_t seed() const { return seed_; }

  [[noreturn]] void Refuse(const std::string& reason) const;

 private:
  std::map<std::string, std::string> values_;
  std::string usage_;
  uint64_t seed_ = 0;
};

void Show(const absl::Status& failure);

// A failure is shown, and ends the program.
void Must(const absl::Status& status);
template <typename T>
T Must(absl::StatusOr<T> result) {
  Must(result.status());
  return *std::move(result);
}

// Prints the mean loss of each tenth of the training.
class Progress {
 public:
  Progress(std::string what, int steps);

  void Add(const sluice::Tensor& loss);
  // From the first tenth to the last.
  bool LossFell() const { return means_.size() > 1 && means_.back() < means_.front(); }

 private:
  std::string what_;
  int period_;
  int step_ = 0;
  double sum_ = 0;
  std::vector<double> means_;
};

// Prints each claim with its verdict.
class Checks {
 public:
  void Expect(bool holds, const std::string& claim);
  int exit_status() const { return all_hold_ ? 0 : 1; }

 private:
  bool all_hold_ = true;
};

}  // namespace example
