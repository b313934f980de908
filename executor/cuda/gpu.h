#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>

#include "executor/cuda/driver.h"
#include "executor/cuda/schedule.h"

namespace sluice::cuda {

class Module;

// One device, as all the sessions of a process share it. Safe to use from several threads.
class Gpu {
 public:
  // By its number among those that the driver shows. Without one, the processes that `mpirun`
  // starts on a machine take them in turn, and any other takes the first. It lives for ever.
  static Gpu& Open(std::optional<int> number);

  // While it lives, this thread's calls go to the device.
  class Use {
   public:
    explicit Use(const Gpu& gpu);
    ~Use();
    Use(const Use&) = delete;
    Use& operator=(const Use&) = delete;
  };

  int number() const { return number_; }
  const std::string& name() const { return name_; }
  bool launches_early() const { return launches_early_; }  // See early_launch.h.

  // Where a caller's buffer lies. Throws if that is another GPU, or if its allocation is too short.
  enum class Residence : uint8_t { kPageable, kPinned, kDevice };
  Residence Locate(const void* address, int64_t bytes) const;

  // The driver compiles the PTX, unless it was among the last to be loaded.
  std::shared_ptr<const Module> Load(const Ptx& ptx);

  // These return when the copy is done.
  void Upload(Address to, std::span<const std::byte> from);
  void Download(std::span<std::byte> to, Address from);
  void Copy(Address to, Address from, int64_t bytes);

  // Held to capture a graph, and to free what the driver first waits for the whole device to free.
  std::recursive_mutex& capture_mutex() { return capture_mutex_; }

 private:
  explicit Gpu(int number);

  const Driver& driver_ = Driver::Get();
  int number_;
  std::string name_;
  bool launches_early_ = false;
  Handle context_ = nullptr;
  Handle transfers_ = nullptr;
  std::recursive_mutex capture_mutex_;
  std::mutex modules_mutex_;
  std::list<std::shared_ptr<const Module>> modules_;  // The latest first.
};

// A loaded kernel.
class Module {
 public:
  Module(Gpu& gpu, Ptx ptx);
  ~Module();
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;

  const Ptx& ptx() const { return ptx_; }
  // Its parameters all have 64 bits.
  void Launch(int64_t blocks, std::span<uint64_t> parameters, Handle stream) const;

 private:
  Gpu& gpu_;
  Ptx ptx_;
  Handle module_ = nullptr;
  Handle kernel_ = nullptr;
};

// Memory on the device, or the host's own but pinned, which the device can copy from by itself.
class Memory {
 public:
  enum class Place : uint8_t { kDevice, kPinned };

  Memory() = default;
  Memory(Gpu& gpu, int64_t bytes, Place place = Place::kDevice);
  ~Memory();
  Memory(Memory&& other) noexcept { *this = std::move(other); }
  Memory& operator=(Memory&& other) noexcept;

  int64_t bytes() const { return bytes_; }
  Address address() const { return address_; }
  std::byte* pinned() const { return pinned_; }
  Gpu& gpu() const { return *gpu_; }

 private:
  Gpu* gpu_ = nullptr;
  int64_t bytes_ = 0;
  Address address_ = 0;
  std::byte* pinned_ = nullptr;
};

}  // namespace sluice::cuda
