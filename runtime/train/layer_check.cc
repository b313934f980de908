#include "runtime/train/layer_check.h"

#include <algorithm>
#include <tuple>
#include <unordered_set>

namespace sluice::train {
namespace {

// How alike two layers are. The members are in order of their weight as evidence.
struct Likeness {
  bool has_same_text = false;
  int64_t same_frames = 0;
  bool has_same_depth = false;
  int same_inputs = 0;
  bool has_same_downstream = false;
  int64_t same_uses = 0;

  auto operator<=>(const Likeness&) const = default;
};

// Columns differ between compilers.
std::string LineOf(const SourceFrame& frame) {
  return absl::StrFormat("%s:%d\n", frame.file, frame.line);
}

// Which of two layers is written first, where one function makes both. Equal if that is not known.
std::strong_ordering SourceOrder(const LayerRecord& a, const LayerRecord& b) {
  for (size_t i = 0; i < a.frames.size() && i < b.frames.size(); ++i) {
    const SourceFrame& x = a.frames[i];
    const SourceFrame& y = b.frames[i];
    if (x.file != y.file || x.function != y.function) break;
    const auto order = std::tie(x.line, x.column) <=> std::tie(y.line, y.column);
    if (std::is_neq(order)) return order;
  }
  return std::strong_ordering::equal;
}

// A name, with what the model and the checkpoint have under it. Either may be null.
struct Slot {
  std::string name;
  const Layer* layer = nullptr;
  const StoredLayer* stored = nullptr;
  bool is_wanted = false;
  // Those of the layer's frames that are in code which seems not to have moved since the save.
  std::span<const SourceFrame> unmoved_frames;

  bool is_paired() const {
    return layer != nullptr && stored != nullptr && layer->record.types == stored->record.types;
  }
  // No other layer can then be more like either of the two.
  bool is_unchanged() const {
    if (!is_paired()) return false;
    const uint64_t now = layer->record.line_hash;
    const uint64_t then = stored->record.line_hash;
    return layer->record.flow == stored->record.flow && (now == then || now == 0 || then == 0);
  }
};

// Of the model's layer in one slot to the stored layer in another. It leaves out the frames, which
// only some comparisons use.
Likeness Compare(const Slot& model, const Slot& stored) {
  const LayerRecord& a = model.layer->record;
  const LayerRecord& b = stored.stored->record;
  const auto count = [](bool holds) { return holds ? 1 : 0; };
  std::vector<uint64_t> uses;
  std::ranges::set_intersection(a.flow.uses, b.flow.uses, std::back_inserter(uses));
  return {.has_same_text = a.line_hash != 0 && a.line_hash == b.line_hash,
          .has_same_depth = a.flow.depth == b.flow.depth,
          .same_inputs = count(a.flow.upstream == b.flow.upstream) +
                         count(a.flow.sources == b.flow.sources) +
                         count(a.flow.previous == b.flow.previous),
          .has_same_downstream = a.flow.downstream == b.flow.downstream,
          .same_uses = std::ssize(uses)};
}

int64_t CountSameFrames(const Slot& model, const Slot& stored) {
  const std::span own = model.unmoved_frames;
  return std::ranges::mismatch(own, stored.stored->record.frames, {}, LineOf, LineOf).in1 -
         own.begin();
}

Likeness CompareWithFrames(const Slot& model, const Slot& stored) {
  Likeness likeness = Compare(model, stored);
  likeness.same_frames = CountSameFrames(model, stored);
  return likeness;
}

using Side = const LayerRecord* (*)(const Slot&);
const LayerRecord* InModel(const Slot& slot) { return slot.layer ? &slot.layer->record : nullptr; }
const LayerRecord* InFile(const Slot& slot) { return slot.stored ? &slot.stored->record : nullptr; }

// The code that makes a paired layer of one side on a line where the other side has no layer. It is
// given as the frames that it calls, and then its file.
std::unordered_set<std::string> CodeWithOwnLines(const std::vector<Slot>& slots, Side side,
                                                 Side other_side) {
  std::unordered_set<std::string> other_stacks;
  for (const Slot& slot : slots) {
    if (other_side(slot) == nullptr) continue;
    std::string stack;
    for (const SourceFrame& frame : other_side(slot)->frames)
      other_stacks.insert(stack += LineOf(frame));
  }
  std::unordered_set<std::string> code;
  for (const Slot& slot : slots) {
    if (!slot.is_paired()) continue;
    std::string stack;
    for (const SourceFrame& frame : side(slot)->frames) {
      if (!other_stacks.contains(stack + LineOf(frame))) code.insert(stack + frame.file);
      stack += LineOf(frame);
    }
  }
  return code;
}

// If only one side has lines of its own, it has just made more layers. If both have, the code has
// moved, and its other lines match only by chance.
void FindUnmovedFrames(std::vector<Slot>& slots) {
  std::unordered_set<std::string> moved = CodeWithOwnLines(slots, InModel, InFile);
  const std::unordered_set<std::string> in_file = CodeWithOwnLines(slots, InFile, InModel);
  std::erase_if(moved, [&](const std::string& code) { return !in_file.contains(code); });
  for (Slot& slot : slots) {
    if (slot.layer == nullptr) continue;
    const std::span frames = slot.layer->record.frames;
    size_t count = 0;
    for (std::string stack; count < frames.size() && !moved.contains(stack + frames[count].file);)
      stack += LineOf(frames[count++]);
    slot.unmoved_frames = frames.first(count);
  }
}

// The model's layers in order of definition, and then the stored ones that it lacks.
std::vector<Slot> SlotsOf(const LayerCheck& check) {
  std::vector<Slot> slots;
  std::unordered_set<const StoredLayer*> claimed;
  for (const Layer& layer : check.model) {
    const std::string name = layer.weight.name();
    const auto found = check.stored.find(name);
    const StoredLayer* stored = found != check.stored.end() ? &found->second : nullptr;
    slots.push_back({name, &layer, stored, check.wanted.contains(name)});
    claimed.insert(stored);
  }
  for (const auto& [name, stored] : check.stored) {
    if (!claimed.contains(&stored)) slots.push_back({.name = name, .stored = &stored});
  }
  FindUnmovedFrames(slots);
  return slots;
}

// Groups the slots whose names differ only by numbers that a graph gave out.
std::vector<std::vector<const Slot*>> FamiliesOf(const std::vector<Slot>& slots,
                                                 const LayerCheck& check) {
  using Family = std::pair<uint64_t, std::string>;
  std::map<Family, size_t> of_stored;
  std::map<Family, size_t> of_model;
  std::vector<std::vector<const Slot*>> families;
  for (const Slot& slot : slots) {
    // A layer that was given its former number as a name is that layer, on the user's word.
    if (slot.stored == nullptr ||
        (slot.layer != nullptr && slot.layer->record.numbers < slot.stored->record.numbers))
      continue;
    const std::string rename = check.rename_of(slot.name);
    const auto [entry, is_new] =
        of_stored.try_emplace({slot.stored->record.family, rename}, families.size());
    if (is_new) families.emplace_back();
    families[entry->second].push_back(&slot);
    if (slot.layer != nullptr) of_model[{slot.layer->record.family, rename}] = entry->second;
  }
  for (const Slot& slot : slots) {
    if (slot.stored != nullptr) continue;
    const auto family = of_model.find({slot.layer->record.family, check.rename_of(slot.name)});
    if (family != of_model.end()) families[family->second].push_back(&slot);
  }
  return families;
}

// As in a loop, or in a helper function whose callers are not known.
bool AreFromOnePlace(const LayerRecord* a, const LayerRecord* b) {
  const auto place = [](const SourceFrame& frame) {
    return std::tie(frame.file, frame.line, frame.column);
  };
  return a != nullptr && b != nullptr && std::ranges::equal(a->frames, b->frames, {}, place, place);
}

enum class Finding : uint8_t { kNone, kMayBe, kSeemsToBe };

// Whether the model's layer in `own` is the stored layer in `other`.
Finding Judge(const Slot& own, const Slot& other) {
  if (!own.is_wanted || other.stored == nullptr ||
      own.layer->record.types != other.stored->record.types)
    return Finding::kNone;
  if (own.is_paired() && other.is_paired()) {
    const Likeness crossed = Compare(own, other);
    if (crossed <= Compare(own, own) || crossed <= Compare(other, other)) return Finding::kNone;
    // If both are still on their own lines, one may just be used as only the other was.
    const bool are_in_place = CountSameFrames(own, own) > CountSameFrames(own, other) &&
                              CountSameFrames(other, other) > CountSameFrames(other, own);
    return are_in_place && Compare(other, own) <= Compare(other, other) ? Finding::kNone
                                                                        : Finding::kSeemsToBe;
  }
  // No weights go astray here, but this explains why the namesake's types do not fit.
  if (!own.is_paired() && !other.is_paired())
    return own.stored != nullptr ? Finding::kSeemsToBe : Finding::kNone;
  // One side has a layer that the other lacks. If that came first, it has shifted the numbers, so
  // here a tie is no reason to trust them.
  const Likeness crossed = CompareWithFrames(own, other);
  const Slot& pair = own.is_paired() ? own : other;
  if (!pair.is_wanted) return Finding::kNone;
  const Likeness by_name = CompareWithFrames(pair, pair);
  if (crossed > by_name) return Finding::kSeemsToBe;
  // Of a series from one place, nothing tells whether the last was left out or an earlier one.
  const Side longer = own.is_paired() ? InFile : InModel;
  const bool is_tie = crossed == by_name || AreFromOnePlace(longer(own), longer(other));
  return is_tie ? Finding::kMayBe : Finding::kNone;
}

// Two layers that are used alike, such as two results, differ only in where they are written.
bool HaveChangedPlaces(const Slot& a, const Slot& b) {
  const std::strong_ordering now = SourceOrder(a.layer->record, b.layer->record);
  const std::strong_ordering then = SourceOrder(a.stored->record, b.stored->record);
  return (a.is_wanted || b.is_wanted) && std::is_neq(now) && std::is_neq(then) && now != then &&
         Compare(a, b) >= Compare(a, a) && Compare(b, a) >= Compare(b, b);
}

Subject SubjectOf(const StoredLayer& stored, std::string summary) {
  Subject subject = {.node = stored.key, .summary = std::move(summary)};
  const std::vector<SourceFrame>& frames = stored.record.frames;
  if (frames.empty()) return subject;
  subject.location = frames.front();
  for (SourceFrame caller : std::span(frames).subspan(1)) {
    caller.function = "a function";
    subject.callers.push_back(std::move(caller));
  }
  return subject;
}

Diagnostic Describe(const LayerCheck& check, const Slot& own, const Slot& other, Finding finding) {
  const Layer& layer = *own.layer;
  // A stored layer's key is that of its weight, and ends as this layer's does.
  const std::string& key = other.stored->key;
  const bool is_variable = layer.name == layer.weight.name();
  const std::string rival = is_variable ? key : key.substr(0, key.rfind('/'));
  Diagnostic error = {
      .code = "checkpoint-mismatch",
      .message = absl::StrFormat(
          "the model's `%s` %s the one that the checkpoint `%s` calls `%s`", layer.name,
          finding == Finding::kMayBe ? "could be" : "seems to be", check.checkpoint, rival),
      .subjects = {SubjectOf(*layer.weight.node(), "in the model")},
      .notes = {"layers without a `name`, and variables of one name, are numbered as they are "
                "made: the numbers shift if one is made only in some modes, and C++ leaves the "
                "order of a call's operands to the compiler"},
      .help = absl::StrFormat(
          "nothing was restored; give each a name of its own. To use this checkpoint, choose the "
          "names that it has, such as `%s`, or pair them with `RestoreOptions::renames`",
          rival.substr(rival.rfind('/') + 1))};
  if (own.stored != nullptr)
    error.subjects.push_back(SubjectOf(*own.stored, "in the checkpoint, under the same name"));
  error.subjects.push_back(SubjectOf(*other.stored, "in the checkpoint"));
  if (other.layer != nullptr)
    error.related.push_back(SubjectOf(*other.layer->weight.node(), "would take those weights"));
  return error;
}

std::optional<Diagnostic> CheckFamily(const LayerCheck& check,
                                      const std::vector<const Slot*>& family) {
  std::vector<const Slot*> changed;
  std::ranges::remove_copy_if(family, std::back_inserter(changed), &Slot::is_unchanged);
  std::optional<Diagnostic> doubt;
  for (const Slot* own : family) {
    // Two unchanged slots are never compared, so an unchanged model costs linear time.
    for (const Slot* other : own->is_unchanged() ? changed : family) {
      const Finding finding = own != other ? Judge(*own, *other) : Finding::kNone;
      if (finding == Finding::kSeemsToBe) return Describe(check, *own, *other, finding);
      if (finding == Finding::kMayBe && !doubt) doubt = Describe(check, *own, *other, finding);
    }
  }
  // Each layer is held against the last before it that has the same input.
  std::map<std::pair<uint64_t, uint64_t>, const Slot*> last_twin;
  for (const Slot* slot : family) {
    if (!slot->is_paired()) continue;
    const LayerRecord& record = slot->layer->record;
    const Slot* twin = std::exchange(last_twin[{record.types, record.flow.upstream}], slot);
    if (twin != nullptr && HaveChangedPlaces(*twin, *slot))
      return Describe(check, *twin, *slot, Finding::kSeemsToBe);
  }
  return doubt;
}

}  // namespace

std::optional<Diagnostic> FindWrongLayer(const LayerCheck& check) {
  const std::vector<Slot> slots = SlotsOf(check);
  for (const std::vector<const Slot*>& family : FamiliesOf(slots, check)) {
    if (std::optional<Diagnostic> error = CheckFamily(check, family)) return error;
  }
  return std::nullopt;
}

}  // namespace sluice::train
