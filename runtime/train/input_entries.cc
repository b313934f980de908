#include "runtime/train/input_entries.h"

#include <algorithm>

#include "ops/data/data_ops.h"
#include "runtime/train/pipeline_facts.h"

namespace sluice::train {
namespace {

constexpr const char* kPositionPrefix = "sluice:position:";
constexpr const char* kOutlinePrefix = "sluice:pipeline:";
constexpr const char* kFingerprintPrefix = "sluice:data:";
constexpr const char* kUnusedPrefix = "sluice:unused:";
constexpr const char* kQueuePrefix = "sluice:queue:";

std::string ElementsKey(const Queue& queue, size_t part) {
  return absl::StrFormat("sluice:elements:%d:%s", part, queue.name());
}
std::string ShapesKey(const Queue& queue, size_t part) {
  return absl::StrFormat("sluice:shapes:%d:%s", part, queue.name());
}

std::vector<FeatureType> TypesOf(const Queue& queue) {
  return data::TypesOf(queue.handle().node()->attributes);
}

[[noreturn]] void FailAsMalformed(const CheckpointFile& file, const std::string& key) {
  Fail("invalid-file", "the checkpoint `%s` is damaged: `%s` is malformed", file.path.string(),
       key);
}

// Empty if there is no such key.
std::vector<int64_t> NumbersAt(const CheckpointFile& file, const std::string& key) {
  const auto entry = file.entries.find(key);
  if (entry == file.entries.end()) return {};
  if (entry->second.dtype() != kI64) FailAsMalformed(file, key);
  const std::span numbers = entry->second.data<int64_t>();
  return {numbers.begin(), numbers.end()};
}

// Elements may differ in shape, so each part is stored flat, with a rank and sizes for each
// element.
void AddQueue(const Queue& queue, const data::SavedQueue& saved, CheckpointEntries& entries) {
  entries[kQueuePrefix + queue.name()] =
      Tensor::Vector<int64_t>({std::ssize(saved.elements), saved.draws, saved.is_closed ? 1 : 0});
  const std::vector<FeatureType> types = TypesOf(queue);
  for (size_t part = 0; part < types.size(); ++part) {
    std::vector<int64_t> shapes;
    int64_t size = 0;
    for (const data::Parts& element : saved.elements) {
      const Dims& dims = element[part].dims();
      shapes.push_back(std::ssize(dims));
      shapes.insert(shapes.end(), dims.begin(), dims.end());
      size += ElementCount(dims);
    }
    Tensor flat = Tensor::Uninitialized(types[part].dtype, {size});
    auto out = flat.mutable_bytes().begin();
    for (const data::Parts& element : saved.elements)
      out = std::ranges::copy(element[part].bytes(), out).out;
    entries[ElementsKey(queue, part)] = std::move(flat);
    entries[ShapesKey(queue, part)] = Tensor::Vector(shapes);
  }
}

// One part of each of a queue's elements.
std::vector<Tensor> ReadPart(const CheckpointFile& file, const Queue& queue, size_t part) {
  const Tensor& flat = file.entries.at(ElementsKey(queue, part));
  const std::vector<int64_t> numbers = NumbersAt(file, ShapesKey(queue, part));
  std::span bytes = flat.bytes();
  std::vector<Tensor> tensors;
  for (auto rank = numbers.begin(); rank != numbers.end(); rank += 1 + *rank) {
    if (*rank < 0 || *rank >= numbers.end() - rank) FailAsMalformed(file, ShapesKey(queue, part));
    const Dims dims(rank + 1, rank + 1 + *rank);
    if (ElementCount(dims) > std::ssize(bytes) / SizeOf(flat.dtype()))
      FailAsMalformed(file, ElementsKey(queue, part));
    const std::span own =
        tensors.emplace_back(Tensor::Uninitialized(flat.dtype(), dims)).mutable_bytes();
    std::ranges::copy(bytes.first(own.size()), own.begin());
    bytes = bytes.subspan(own.size());
  }
  if (!bytes.empty()) FailAsMalformed(file, ElementsKey(queue, part));
  return tensors;
}

void RequireFit(const CheckpointFile& file, const Queue& queue,
                const std::vector<data::Parts>& elements) try {
  const std::vector<FeatureType> declared = TypesOf(queue);
  for (const data::Parts& element : elements)
    data::CheckParts(sluice::TypesOf(element), declared, "the queue");
} catch (const Error& error) {
  throw Error(
      Blame(*queue.handle().node(),
            {.code = "checkpoint-mismatch",
             .message = absl::StrFormat("what the checkpoint `%s` has in `%s` does not fit: %s",
                                        file.path.string(), queue.name(), error.what()),
             .help = "nothing was restored; `positions = false` leaves out iterators and queues"}));
}

std::optional<data::SavedQueue> ReadQueue(const CheckpointFile& file, const Queue& queue) {
  const std::string key = kQueuePrefix + queue.name();
  if (!file.entries.contains(key)) return std::nullopt;
  const std::vector<int64_t> numbers = NumbersAt(file, key);
  if (numbers.size() != 3) FailAsMalformed(file, key);
  data::SavedQueue saved = {.draws = numbers[1], .is_closed = numbers[2] != 0};
  for (size_t part = 0; file.entries.contains(ElementsKey(queue, part)); ++part) {
    std::vector<Tensor> tensors = ReadPart(file, queue, part);
    if (std::ssize(tensors) != numbers[0]) FailAsMalformed(file, ShapesKey(queue, part));
    saved.elements.resize(tensors.size());
    for (size_t i = 0; i < tensors.size(); ++i)
      saved.elements[i].push_back(data::Part::Whole(std::move(tensors[i])));
  }
  if (std::ssize(saved.elements) != numbers[0]) FailAsMalformed(file, key);
  return saved;
}

// Why the checkpoint's position would mean something else to the iterator; empty if it would not.
std::string ChangeOfStages(const CheckpointEntries& entries, const Iterator& iterator) {
  const auto saved = entries.find(kOutlinePrefix + iterator.name());
  if (saved == entries.end()) return "";
  const std::span bytes = saved->second.bytes();
  const std::string_view was(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  const std::string is = OutlineOf(iterator);
  return was == is ? "" : absl::StrFormat("has a position in `%s`, not in `%s`", was, is);
}

Diagnostic PositionLost(const std::string& name, const std::filesystem::path& file,
                        const std::string& reason) {
  return {.code = "position-lost",
          .message = absl::StrFormat("the position of `%s` is not restored: `%s` %s", name,
                                     file.string(), reason),
          .severity = Severity::kWarning};
}

}  // namespace

void AddInputEntries(const Snapshot& snapshot, CheckpointEntries& entries) {
  for (const auto& [iterator, saved] : snapshot.iterators) {
    const std::string outline = OutlineOf(iterator);
    entries[kPositionPrefix + iterator.name()] = saved.position;
    entries[kOutlinePrefix + iterator.name()] =
        Tensor::Vector(std::vector<uint8_t>(outline.begin(), outline.end()));
    entries[kFingerprintPrefix + iterator.name()] = Tensor::Vector(saved.fingerprint);
    entries[kUnusedPrefix + iterator.name()] = Tensor::Vector(saved.unused);
  }
  for (const auto& [queue, saved] : snapshot.queues) AddQueue(queue, saved, entries);
}

void MatchInputs(const CheckpointFile& file, const Graph& graph, const std::string& obstacle,
                 const Warn& warn, Snapshot& snapshot) {
  for (const Iterator& iterator : Iterator::AllIn(graph)) {
    const std::string name = iterator.name();
    const auto position = file.entries.find(kPositionPrefix + name);
    if (position == file.entries.end()) continue;
    const std::string reason = obstacle.empty() ? ChangeOfStages(file.entries, iterator) : obstacle;
    if (!reason.empty()) {
      warn(PositionLost(name, file.path, reason));
      continue;
    }
    const auto on_other_data = [warn, name, path = file.path](const std::string& finding) {
      Diagnostic warning = PositionLost(name, path, "has one that " + finding);
      warning.help = "the iterator starts from the beginning of its data";
      warn(warning);
    };
    snapshot.iterators.emplace_back(
        iterator, data::SavedIterator{position->second, NumbersAt(file, kUnusedPrefix + name),
                                      NumbersAt(file, kFingerprintPrefix + name), on_other_data});
  }
  for (const Queue& queue : Queue::AllIn(graph)) {
    std::optional<data::SavedQueue> saved = ReadQueue(file, queue);
    if (!saved || queue.handle().dtype() == DType::kUnknown) continue;
    if (obstacle.empty()) {
      RequireFit(file, queue, saved->elements);
      snapshot.queues.emplace_back(queue, *std::move(saved));
    } else if (!saved->elements.empty()) {
      warn(PositionLost(queue.name(), file.path, obstacle));
    }
  }
}

}  // namespace sluice::train
