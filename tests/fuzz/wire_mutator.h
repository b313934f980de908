#pragma once

#include <functional>
#include <map>
#include <random>
#include <string>
#include <string_view>
#include <vector>

namespace sluice::fuzz {

// Changes one field of a protobuf message, at any depth, and puts the lengths around it right. It
// has no schema: what parses as a message is one, and the seeds show what each field may hold.
class WireMutator {
 public:
  // `mutate_bytes` changes text that has no structure.
  WireMutator(const std::vector<std::string>& seeds,
              std::function<void(std::string&)> mutate_bytes);

  // Leaves what is not a message to `mutate_bytes`.
  std::string Mutate(std::string message, uint32_t seed);

 private:
  struct Field {
    uint64_t tag;
    std::string payload;  // Without its length.
  };
  using Path = std::vector<uint64_t>;  // Of tags.
  using Pool = std::map<Path, std::vector<std::string>>;

  // Empty unless the bytes are a whole message.
  static std::vector<Field> Split(std::string_view bytes);
  static std::string Join(const std::vector<Field>& fields);
  static void Collect(std::string_view message, Path& path, Pool& pool);

  void MutateWithin(std::string& message, Path& path);
  void MutateLeaf(Field& field);
  void AddField(std::vector<Field>& fields, const Path& path);
  int64_t NumberNear(int64_t old);
  size_t Below(size_t count) { return random_() % count; }

  Pool seen_;
  std::function<void(std::string&)> mutate_bytes_;
  std::mt19937_64 random_;
};

}  // namespace sluice::fuzz
