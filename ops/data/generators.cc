#include "ops/data/generators.h"

#include <map>
#include <mutex>

namespace sluice::data {
namespace {

struct Registry {
  std::mutex mutex;
  std::map<const std::byte*, const Generator*> by_address;
};

Registry& TheRegistry() {
  static auto* const registry = new Registry;
  return *registry;
}

// It is listed for exactly as long as its address is its own.
class Holder {
 public:
  explicit Holder(Generator generator) : generator_(std::move(generator)) {
    const std::scoped_lock lock(TheRegistry().mutex);
    TheRegistry().by_address[&byte_] = &generator_;
  }
  ~Holder() {
    const std::scoped_lock lock(TheRegistry().mutex);
    TheRegistry().by_address.erase(&byte_);
  }
  Holder(const Holder&) = delete;
  Holder& operator=(const Holder&) = delete;

  std::byte* memory() { return &byte_; }

 private:
  alignas(64) std::byte byte_{};
  Generator generator_;
};

}  // namespace

Tensor TokenFor(Generator generator) {
  const auto holder = std::make_shared<Holder>(std::move(generator));
  return Tensor::Over({holder, holder->memory()}, kU8, {1});
}

std::optional<Generator> GeneratorOf(const Tensor& token) {
  std::unique_lock lock(TheRegistry().mutex);
  const auto entry = TheRegistry().by_address.find(token.bytes().data());
  if (entry == TheRegistry().by_address.end()) return std::nullopt;
  const Generator& generator = *entry->second;  // The token keeps it alive.
  lock.unlock();
  return generator;
}

}  // namespace sluice::data
