#include "tests/fuzz/wire_mutator.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "core/io/wire_format.h"
#include "tests/importers/sorted_tables.h"

namespace sluice::fuzz {
namespace {

enum WireType : uint8_t { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

constexpr size_t kMaxDepth = 12;
constexpr uint64_t kMaxFieldNumber = 30;

constexpr auto kEdges = std::to_array<int64_t>(
    {31, 33, 64, 255, 1 << 16, (1 << 20) + 1, 1 << 24, 1 << 30, INT32_MAX, int64_t{1} << 31,
     int64_t{1} << 32, int64_t{1} << 39, int64_t{1} << 62, INT64_MAX});
constexpr auto kReals = std::to_array<double>({0, -1, 0.5, 3, 1e-30, 1e10, -1e30, INFINITY, NAN});

uint64_t TypeOf(uint64_t tag) { return tag & 7U; }

bool IsText(std::string_view bytes) {
  return std::ranges::all_of(bytes, [](char letter) { return letter >= ' ' && letter <= '~'; });
}

}  // namespace

// NOLINTNEXTLINE(bugprone-random-generator-seed): each mutation seeds it.
WireMutator::WireMutator(const std::vector<std::string>& seeds,
                         std::function<void(std::string&)> mutate_bytes)
    : mutate_bytes_(std::move(mutate_bytes)) {
  Path path;
  for (const std::string& seed : seeds) Collect(seed, path, seen_);
  for (auto& [where, payloads] : seen_) {
    std::ranges::sort(payloads);
    payloads.erase(std::ranges::unique(payloads).begin(), payloads.end());
  }
}

std::vector<WireMutator::Field> WireMutator::Split(std::string_view bytes) {
  std::vector<Field> fields;
  for (WireReader reader(bytes); !reader.at_end();) {
    Field& field = fields.emplace_back(reader.ReadVarint());
    const uint64_t type = TypeOf(field.tag);
    if (type == kVarint) field.payload = Varint(reader.ReadVarint());
    if (type == kDelimited) field.payload = reader.Take(reader.ReadVarint());
    if (type == kFixed64 || type == kFixed32) field.payload = reader.Take(type == kFixed64 ? 8 : 4);
    const uint64_t number = field.tag >> 3U;
    if (reader.state() != WireReader::State::kSound || number == 0 || number > kMaxFieldNumber ||
        (type > kDelimited && type != kFixed32))
      return {};
  }
  return fields;
}

std::string WireMutator::Join(const std::vector<Field>& fields) {
  std::string bytes;
  for (const auto& [tag, payload] : fields) {
    bytes += Varint(tag);
    if (TypeOf(tag) == kDelimited) bytes += Varint(payload.size());
    bytes += payload;
  }
  return bytes;
}

void WireMutator::Collect(std::string_view message, Path& path, Pool& pool) {
  for (Field& field : Split(message)) {
    path.push_back(field.tag);
    if (TypeOf(field.tag) == kDelimited && path.size() < kMaxDepth)
      Collect(field.payload, path, pool);
    pool[path].push_back(std::move(field.payload));
    path.pop_back();
  }
}

std::string WireMutator::Mutate(std::string message, uint32_t seed) {
  random_.seed(seed);
  Path path;
  if (Split(message).empty() || Below(32) == 0) {
    mutate_bytes_(message);
  } else {
    MutateWithin(message, path);
  }
  return message;
}

void WireMutator::MutateWithin(std::string& message, Path& path) {
  std::vector<Field> fields = Split(message);
  // The larger a field is, the more there is to change in it. A changed name mostly dangles.
  std::vector<double> weights;
  for (const Field& field : fields)
    weights.push_back(IsText(field.payload) ? 1 : std::sqrt(field.payload.size() + 8));
  const auto chosen =
      fields.begin() + std::discrete_distribution(weights.begin(), weights.end())(random_);
  const size_t choice = Below(40);
  if (choice == 0) {
    fields.erase(chosen);
  } else if (choice == 1) {
    fields.insert(chosen, Field(*chosen));
  } else if (choice < 4) {
    AddField(fields, path);
  } else {
    path.push_back(chosen->tag);
    const bool is_message = TypeOf(chosen->tag) == kDelimited && !Split(chosen->payload).empty();
    const auto others = seen_.find(path);
    if (others != seen_.end() && choice < (is_message ? 6U : 12U)) {
      chosen->payload = others->second[Below(others->second.size())];
    } else if (is_message && choice > 6 && path.size() < kMaxDepth) {
      MutateWithin(chosen->payload, path);
    } else {
      MutateLeaf(*chosen);
    }
  }
  message = Join(fields);
}

// One that some seed has in a message at this place.
void WireMutator::AddField(std::vector<Field>& fields, const Path& path) {
  std::vector<const Pool::value_type*> kinds;
  for (auto kind = seen_.upper_bound(path);
       kind != seen_.end() && std::ranges::mismatch(path, kind->first).in1 == path.end(); ++kind) {
    if (kind->first.size() == path.size() + 1) kinds.push_back(&*kind);
  }
  if (kinds.empty()) return;
  const auto& [where, payloads] = *kinds[Below(kinds.size())];
  fields.push_back({where.back(), payloads[Below(payloads.size())]});
}

void WireMutator::MutateLeaf(Field& field) {
  std::string& bytes = field.payload;
  const auto change_element = [&]<typename T>(T element) {
    char* const place = &bytes[Below(bytes.size() / sizeof(T)) * sizeof(T)];
    std::memcpy(&element, place, sizeof(T));
    if constexpr (std::is_integral_v<T>) {
      element = static_cast<T>(NumberNear(element));
    } else {
      element = static_cast<T>(kReals[Below(kReals.size())]);
    }
    std::memcpy(place, &element, sizeof(T));
  };
  const uint64_t type = TypeOf(field.tag);

  if (type == kFixed32) return change_element(float{});
  if (type == kFixed64) return change_element(double{});
  if (type == kDelimited && (IsText(bytes) || Below(8) == 0)) {
    if (bytes.empty() || Below(2) == 0) return mutate_bytes_(bytes);
    // Names that differ in their last letter are often those of neighbours.
    bytes.back() = static_cast<char>(bytes.back() + Below(5) - 2);
    return;
  }
  if (type == kDelimited && bytes.size() % 4 == 0 && Below(4) > 0) {
    if (Below(4) == 0) return change_element(float{});
    return bytes.size() % 8 == 0 && Below(2) == 0 ? change_element(int64_t{})
                                                  : change_element(int32_t{});
  }
  // One number, or a packed list of them.
  std::vector<int64_t> numbers;
  for (WireReader reader(bytes); !reader.at_end();) numbers.push_back(reader.ReadVarint());
  const auto number = numbers.begin() + Below(numbers.size());
  *number = NumberNear(*number);
  if (type == kDelimited && Below(4) == 0)
    Below(2) == 0 ? numbers.erase(number) : numbers.insert(number, 1);
  bytes.clear();
  for (const int64_t each : numbers) bytes += Varint(each);
}

int64_t WireMutator::NumberNear(int64_t old) {
  switch (Below(6)) {
    case 0:
      return 0;
    case 1:
      return static_cast<int64_t>(old + Below(5) - 2);
    case 2:
      return kEdges[Below(kEdges.size())];
    case 3:
      return Below(2) == 0 ? kEdges[Below(kEdges.size())] : -kEdges[Below(kEdges.size())] - 1;
    default:
      return static_cast<int64_t>(Below(12)) - 3;
  }
}

}  // namespace sluice::fuzz
