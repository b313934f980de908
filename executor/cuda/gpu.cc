#include "executor/cuda/gpu.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <map>

#include "executor/cuda/early_launch.h"

namespace sluice::cuda {
namespace {

using enum Failure::Kind;

constexpr int kOldestCapability = 8;
constexpr size_t kMaxModulesKept = 2048;

int DefaultNumber(int count) {
  const char* rank = std::getenv("OMPI_COMM_WORLD_LOCAL_RANK");
  return rank != nullptr ? static_cast<int>(std::strtoul(rank, nullptr, 10) % count) : 0;
}

std::string Mebibytes(size_t bytes) {
  return std::to_string((bytes + (1 << 20) - 1) >> 20) + " MiB";
}

// For destructors. Once the device has failed, or the process is exiting, there is nothing to free.
template <typename Free>
void Release(Gpu& gpu, const Free& free) noexcept try {
  const std::scoped_lock lock(gpu.capture_mutex());
  const Gpu::Use use(gpu);
  free(Driver::Get());
} catch (...) {
  return;
}

}  // namespace

Gpu& Gpu::Open(std::optional<int> number) {
  static auto* const mutex = new std::mutex;
  static auto* const opened = new std::map<int, Gpu*>;
  int count = 0;
  Driver::Get().count_devices(&count);
  const int chosen = number.value_or(DefaultNumber(count));
  if (chosen < 0 || chosen >= count) {
    throw Failure(kNoDevice, "there is no GPU " + std::to_string(chosen),
                  "the GPUs are numbered from 0 to " + std::to_string(count - 1));
  }
  const std::scoped_lock lock(*mutex);
  Gpu*& gpu = (*opened)[chosen];
  if (gpu == nullptr) gpu = new Gpu(chosen);
  return *gpu;
}

Gpu::Gpu(int number) : number_(number) {
  int device = 0;
  driver_.get_device(&device, number);
  std::array<char, 256> name = {};
  driver_.get_name(name.data(), name.size() - 1, device);
  name_ = name.data();
  int major = 0;
  int minor = 0;
  driver_.get_attribute(&major, Driver::kCapabilityMajor, device);
  driver_.get_attribute(&minor, Driver::kCapabilityMinor, device);
  launches_early_ = major >= kEarlyLaunchCapability;
  if (major < kOldestCapability) {
    throw Failure(kNoDevice,
                  "the GPU, " + name_ + ", has compute capability " + std::to_string(major) + "." +
                      std::to_string(minor) + ", and Sluice needs 8.0 or later",
                  "use a GPU of the Ampere generation or a later one, or run on the CPU");
  }
  driver_.retain_context(&context_, device);
  const Use use(*this);
  driver_.create_stream(&transfers_, Driver::kNonBlockingStream);
}

Gpu::Use::Use(const Gpu& gpu) { gpu.driver_.push_context(gpu.context_); }

Gpu::Use::~Use() {
  Handle popped = nullptr;
  Driver::Get().pop_context.Try(&popped);
}

Gpu::Residence Gpu::Locate(const void* address, int64_t bytes) const {
  unsigned type = 0;
  int device = 0;
  Address start = 0;
  size_t size = 0;
  std::array attributes = {Driver::kMemoryType, Driver::kMemoryDevice, Driver::kAllocationStart,
                           Driver::kAllocationSize};
  std::array<void*, 4> answers = {&type, &device, &start, &size};
  const auto first = reinterpret_cast<Address>(address);
  driver_.describe_pointer(attributes.size(), attributes.data(), answers.data(), first);
  const bool fits = first + bytes <= start + size;
  if (type != Driver::kDeviceMemory)
    return type == Driver::kPinnedMemory && fits ? Residence::kPinned : Residence::kPageable;
  if (device != number_) {
    throw Failure(kBadBuffer,
                  "a buffer is in the memory of GPU " + std::to_string(device) +
                      ", and the session runs on GPU " + std::to_string(number_),
                  "copy it to the session's GPU, or open a session on the other");
  }
  if (!fits) {
    throw Failure(kBadBuffer, "a buffer on the GPU should have " + std::to_string(bytes) +
                                  " bytes, but its allocation ends after " +
                                  std::to_string(start + size - first));
  }
  return Residence::kDevice;
}

std::shared_ptr<const Module> Gpu::Load(const Ptx& ptx) {
  std::unique_lock lock(modules_mutex_);
  const auto found = std::ranges::find(modules_, ptx, &Module::ptx);
  if (found != modules_.end()) {
    modules_.splice(modules_.begin(), modules_, found);
    return *found;
  }
  lock.unlock();
  auto module = std::make_shared<const Module>(*this, ptx);
  lock.lock();
  modules_.push_front(module);
  if (modules_.size() > kMaxModulesKept) modules_.pop_back();
  return module;
}

void Gpu::Upload(Address to, std::span<const std::byte> from) {
  if (from.empty()) return;
  const Use use(*this);
  driver_.upload(to, from.data(), from.size(), transfers_);
  driver_.synchronize(transfers_);
}

void Gpu::Download(std::span<std::byte> to, Address from) {
  if (to.empty()) return;
  const Use use(*this);
  driver_.download(to.data(), from, to.size(), transfers_);
  driver_.synchronize(transfers_);
}

void Gpu::Copy(Address to, Address from, int64_t bytes) {
  if (bytes == 0) return;
  const Use use(*this);
  driver_.copy(to, from, bytes, transfers_);
  driver_.synchronize(transfers_);
}

Module::Module(Gpu& gpu, Ptx ptx) : gpu_(gpu), ptx_(std::move(ptx)) {
  const Driver& driver = Driver::Get();
  const Gpu::Use use(gpu);
  std::array<char, 1024> log = {};
  std::array options = {Driver::kJitErrorLog, Driver::kJitErrorLogSize};
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver takes a number in a pointer's place.
  std::array<void*, 2> values = {log.data(), reinterpret_cast<void*>(log.size() - 1)};
  const std::string text = gpu.launches_early() ? ForEarlyLaunch(ptx_.text) : ptx_.text;
  try {
    driver.load_module(&module_, text.c_str(), options.size(), options.data(), values.data());
    driver.get_function(&kernel_, module_, kEntryName);
    if (ptx_.shared_bytes > 0)
      driver.set_function(kernel_, Driver::kMaxDynamicShared, static_cast<int>(ptx_.shared_bytes));
  } catch (const Failure& failure) {
    if (module_ != nullptr) driver.unload_module.Try(module_);
    throw Failure(failure.kind(),
                  failure.what() + std::string(log[0] != '\0' ? "\n" : "") + log.data());
  }
}

void Module::Launch(int64_t blocks, std::span<uint64_t> parameters, Handle stream) const {
  std::vector<void*> addresses;
  addresses.reserve(parameters.size());
  for (uint64_t& parameter : parameters) addresses.push_back(&parameter);
  Driver::Get().launch(kernel_, blocks, 1, 1, ptx_.threads, 1, 1, ptx_.shared_bytes, stream,
                       addresses.data(), nullptr);
}

Module::~Module() {
  Release(gpu_, [&](const Driver& driver) { driver.unload_module.Try(module_); });
}

Memory::Memory(Gpu& gpu, int64_t bytes, Place place) : gpu_(&gpu), bytes_(bytes) {
  if (bytes == 0) return;
  const Driver& driver = Driver::Get();
  const Gpu::Use use(gpu);
  if (place == Place::kPinned) {
    void* pinned = nullptr;
    driver.allocate_pinned(&pinned, bytes, 0);
    pinned_ = static_cast<std::byte*>(pinned);
    return;
  }
  const int status = driver.allocate.Try(&address_, bytes);
  if (status == Driver::kOutOfMemory) {
    size_t free = 0;
    size_t total = 0;
    driver.get_memory(&free, &total);
    throw Failure(kOutOfMemory,
                  "the GPU has too little memory: " + Mebibytes(bytes) + " more are needed, and " +
                      Mebibytes(free) + " of " + Mebibytes(total) + " are free",
                  "use a smaller batch, or end what else is using the GPU");
  }
  driver.Check(status, driver.allocate.name());
}

Memory::~Memory() {
  if (bytes_ == 0) return;
  Release(*gpu_, [&](const Driver& driver) {
    pinned_ != nullptr ? driver.free_pinned.Try(pinned_) : driver.free.Try(address_);
  });
}

Memory& Memory::operator=(Memory&& other) noexcept {
  std::swap(gpu_, other.gpu_);
  std::swap(bytes_, other.bytes_);
  std::swap(address_, other.address_);
  std::swap(pinned_, other.pinned_);
  return *this;
}

}  // namespace sluice::cuda
