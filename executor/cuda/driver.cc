#include "executor/cuda/driver.h"

#include <memory>

namespace sluice::cuda {
namespace {

using enum Failure::Kind;

constexpr int kOldestVersion = 12080;
constexpr const char* kDriverHelp =
    "install NVIDIA's driver, version 570 or later, or run on the CPU";

std::string VersionText(int version) {
  return std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
}

const Driver* Load() {
  Library library(
      {"libcuda.so.1"},
      Failure(kNoDriver, "`cuda` needs NVIDIA's driver, which cannot be loaded", kDriverHelp));
  // Before the other functions are looked for, as an old driver lacks some.
  int version = 0;
  const auto get_version = reinterpret_cast<int (*)(int*)>(library.Find("cuDriverGetVersion"));
  if (get_version(&version) == 0 && version < kOldestVersion) {
    throw Failure(kOldDriver,
                  "NVIDIA's driver is for CUDA " + VersionText(version) + ", and Sluice needs " +
                      VersionText(kOldestVersion) + " or later",
                  kDriverHelp);
  }
  std::unique_ptr<const Driver> driver(new Driver{std::move(library), version});
  int devices = 0;
  try {
    if (const int status = driver->initialize.Try(0); status != Driver::kNoDevice) {
      driver->Check(status, driver->initialize.name());
      driver->count_devices(&devices);
    }
  } catch (const Failure& failure) {
    throw Failure(kNoDriver, std::string("NVIDIA's driver does not start: ") + failure.what(),
                  "see whether `nvidia-smi` works here");
  }
  if (devices == 0) {
    throw Failure(
        kNoDevice, "`cuda` needs a GPU, and NVIDIA's driver shows none",
        "see what `nvidia-smi` lists and `CUDA_VISIBLE_DEVICES` hides, or run on the CPU");
  }
  return driver.release();
}

}  // namespace

const Driver& Driver::Get() {
  static const Driver* const driver = Load();
  return *driver;
}

void Driver::Check(int status, const char* call) const {
  if (status == 0) return;
  const char* name = nullptr;
  const char* text = nullptr;
  error_name.Try(status, &name);
  error_text.Try(status, &text);
  throw Failure(status == kOutOfMemory ? Failure::Kind::kOutOfMemory : kFault,
                std::string("`") + call + "` failed with " +
                    (name != nullptr ? name : "status " + std::to_string(status)) +
                    (text != nullptr ? std::string(": ") + text : ""));
}

}  // namespace sluice::cuda
