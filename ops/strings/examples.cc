#include "ops/strings/examples.h"

#include <algorithm>
#include <unordered_map>

#include "core/io/example.pb.h"
#include "core/limits.h"

namespace sluice {
namespace {

DType DTypeOf(const example::List& list) {
  if (list.has_strings()) return kString;
  if (list.has_floats()) return kF32;
  return list.has_integers() ? kI64 : DType::kUnknown;
}

// Gathers one feature over all the records.
class Column {
 public:
  explicit Column(const FeatureRequest& request) : request_(request) {
    if (request.dtype != kString && request.dtype != kF32 && request.dtype != kI64) {
      Fail("type-mismatch", "the feature `%s` cannot be %s; a record holds i64, f32 or string",
           request.name, ToString(request.dtype));
    }
  }

  // Either may be null.
  void AddFeature(const example::List* list) {
    result_.is_present.push_back(list != nullptr && DTypeOf(*list) != DType::kUnknown);
    AddRow(list != nullptr ? *list : example::List::default_instance());
  }
  void AddSteps(const example::Sequence::Steps* steps) {
    result_.is_present.push_back(steps != nullptr);
    result_.steps.push_back(steps != nullptr ? steps->step_size() : 0);
    for (int i = 0; i < result_.steps.back(); ++i) AddRow(steps->step(i));
  }

  FeatureValues Finish() && {
    if (request_.dtype == kString) result_.rows.values = std::move(strings_).Finish();
    if (request_.dtype == kF32) result_.rows.values = Tensor::Vector(floats_);
    if (request_.dtype == kI64) result_.rows.values = Tensor::Vector(integers_);
    return std::move(result_);
  }

 private:
  void AddRow(const example::List& list) {
    if (const DType dtype = DTypeOf(list); dtype != request_.dtype && dtype != DType::kUnknown) {
      Fail("invalid-data", "the feature `%s` must hold %s, but the record has %s", request_.name,
           ToString(request_.dtype), ToString(dtype));
    }
    for (const std::string& text : list.strings().value()) strings_.Add(text);
    std::ranges::copy(list.floats().value(), std::back_inserter(floats_));
    std::ranges::copy(list.integers().value(), std::back_inserter(integers_));
    result_.rows.lengths.push_back(list.strings().value_size() + list.floats().value_size() +
                                   list.integers().value_size());
  }

  const FeatureRequest& request_;
  FeatureValues result_;
  StringsBuilder strings_;
  std::vector<float> floats_;
  std::vector<int64_t> integers_;
};

// A record that lacks only zeros at its end has most likely been through NumPy.
[[noreturn]] void FailAsDamaged(std::string_view record) {
  constexpr size_t kMaxLostZeros = 16;
  Diagnostic diagnostic = {
      .code = "invalid-data",
      .message = absl::StrFormat("the record %s, of %s, is not a serialised `tf.train.Example`",
                                 Shown(record), CountOf(std::ssize(record), "byte"))};
  std::string longer(record);
  for (size_t i = 0; i < kMaxLostZeros && diagnostic.help.empty(); ++i) {
    longer += '\0';
    if (!example::Sequence().ParseFromString(longer)) continue;
    diagnostic.help =
        "it lacks zero bytes at its end, which NumPy's arrays of type `S` drop; feed the record as "
        "a file of its own, or put a feature last that does not end in a zero";
  }
  throw Error(std::move(diagnostic));
}

template <typename Entry>
void IndexByName(const google::protobuf::RepeatedPtrField<Entry>& entries,
                 std::unordered_map<std::string_view, const Entry*>& index) {
  index.clear();
  for (const Entry& entry : entries) index[entry.name()] = &entry;
}

}  // namespace

// An `Example` has the bytes of a sequence without lists.
std::vector<FeatureValues> ParseExamples(const Tensor& records,
                                         std::span<const FeatureRequest> features,
                                         std::span<const FeatureRequest> lists) {
  std::vector<Column> columns;
  for (const FeatureRequest& request : features) columns.emplace_back(request);
  for (const FeatureRequest& request : lists) columns.emplace_back(request);
  example::Sequence parsed;
  std::unordered_map<std::string_view, const example::Entry*> in_context;
  std::unordered_map<std::string_view, const example::Sequence::Entry*> in_lists;
  ForEachString(records, [&](std::string_view record) {
    limits::kRowBytes.Check(record.size(), "the record takes");
    if (!parsed.ParseFromArray(record.data(), static_cast<int>(record.size())))
      FailAsDamaged(record);
    IndexByName(parsed.context().entry(), in_context);
    IndexByName(parsed.lists().entry(), in_lists);
    auto column = columns.begin();
    for (const FeatureRequest& request : features) {
      const auto found = in_context.find(request.name);
      (column++)->AddFeature(found != in_context.end() ? &found->second->list() : nullptr);
    }
    for (const FeatureRequest& request : lists) {
      const auto found = in_lists.find(request.name);
      (column++)->AddSteps(found != in_lists.end() ? &found->second->steps() : nullptr);
    }
  });
  std::vector<FeatureValues> results;
  for (Column& column : columns) results.push_back(std::move(column).Finish());
  return results;
}

}  // namespace sluice
