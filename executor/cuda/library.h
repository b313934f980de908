#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

namespace sluice::cuda {

// What all of this folder throws.
class Failure : public std::runtime_error {
 public:
  enum class Kind : uint8_t {
    kNoDriver,
    kOldDriver,
    kNoDevice,
    kMissingLibrary,
    kOutOfMemory,
    kBadBuffer,
    kFault
  };

  Failure(Kind kind, const std::string& message, std::string help = "")
      : std::runtime_error(message), kind_(kind), help_(std::move(help)) {}

  Kind kind() const { return kind_; }
  const char* code() const;  // Of its diagnostic.
  const std::string& help() const { return help_; }

  // The segment's launch, or its all-reduce, that failed. Each is -1 if there is none to blame.
  int64_t launch = -1;
  int64_t exchange = -1;

 private:
  Kind kind_;
  std::string help_;
};

// One of NVIDIA's shared libraries. It is never unloaded.
class Library {
 public:
  // Takes the first of `names` that the loader finds, or else that is installed. If there is
  // none, or later if it lacks a function, it throws `absence` with the reason added.
  Library(const std::vector<std::string>& names, Failure absence);

  void* Find(const char* symbol) const;

 private:
  void* handle_ = nullptr;
  Failure absence_;
};

// A library's function that returns a status. `Api::Check` throws if that is not success.
template <typename Api, typename... Parameters>
class Function {
 public:
  Function(const Api* api, const char* name)
      : api_(api), name_(name), address_(reinterpret_cast<Address>(api->library.Find(name))) {}

  void operator()(Parameters... arguments) const { api_->Check(Try(arguments...), name_); }
  int Try(Parameters... arguments) const { return address_(arguments...); }
  const char* name() const { return name_; }

 private:
  using Address = int (*)(Parameters...);

  const Api* api_;
  const char* name_;
  Address address_;
};

// All their handles are pointers to what they keep to themselves.
using Handle = void*;

// A handle that is destroyed with its owner. Nothing can be done if that fails.
template <typename Api>
class Owned {
 public:
  explicit Owned(const Function<Api, Handle>& destroy) : destroy_(destroy) {}
  ~Owned() {
    if (handle_ != nullptr) destroy_.Try(handle_);
  }
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;

  operator Handle() const { return handle_; }
  // For the call that makes it.
  Handle* out() { return &handle_; }

 private:
  const Function<Api, Handle>& destroy_;
  Handle handle_ = nullptr;
};

}  // namespace sluice::cuda
