// The datasets that are made from others. Sources are in sources.cc.

#include "ops/data/dataset.h"

#include <unordered_set>

#include "frontend/control_ops.h"
#include "ops/data/recording.h"

namespace sluice {
namespace {

using data::Op;

// A node whose inputs are a dataset and then numbers.
Value Derive(
    Op op, Value dataset, const std::vector<Operand>& numbers, Location location,
    Attributes attributes = {}, const std::function<void()>& check_more = [] {}) {
  if (dataset.node() == nullptr) return {};
  NodeStore& store = *dataset.node()->store;
  const ContextChange top = AtTopLevel(store);
  std::vector<Value> inputs = {dataset};
  for (const Operand& number : numbers) inputs.push_back(store.Materialize(number, kI64, location));
  const auto check = [&] {
    data::CheckNumberInputs(op, std::span(inputs).subspan(1));
    check_more();
  };
  return store.Apply(data::TokenCall(op, inputs, std::move(attributes), location, check)).front();
}

// The number that `Derive` was given first, if that is a constant.
std::optional<int64_t> FirstNumber(Value handle) {
  if (handle.dtype() == DType::kUnknown) return std::nullopt;
  const std::optional<Tensor> number = data::ConstantOf(handle.node()->inputs[1]);
  return number ? std::optional(number->Cast(kI64).item<int64_t>()) : std::nullopt;
}

// A map or a filter. `types` becomes those of the function's results.
Value AddFunction(Op op, const Dataset& input,
                  const std::function<std::vector<Feature>(const Features&)>& function,
                  std::vector<FeatureType>& types, Location location) {
  if (input.handle().node() == nullptr) return {};
  NodeStore& store = *input.handle().node()->store;
  const ContextChange top = AtTopLevel(store);
  Region& region = store.AddRegion();
  {
    const ContextChange inside = InRegion(store, &region);
    std::vector<std::string> names;
    for (const auto& [name, dtype, shape] : input.types()) {
      names.push_back(name);
      store.AddArgument({dtype, shape}, location);
    }
    if (names.empty()) store.AddArgument({}, location);
    for (const auto& [name, result] : function(Features(region.arguments, names))) {
      const Value value = store.Materialize(result, CommonDType({result}), location);
      region.results.push_back(value);
      types.push_back({name, value.dtype(), data::WithoutNames(value.shape())});
    }
  }
  Call call = data::TokenCall(op, {input.handle()}, {}, location);
  call.regions = {&region};
  call.infer = [&] {
    const ContextChange inside = InRegion(store, &region);
    for (const Value result : region.results) store.CheckUsable(result);
    data::CheckNames(types);
    data::CheckFunction(region);
    if (std::ranges::count(types, DType::kUnknown, &FeatureType::dtype) > 0) return TensorType();
    if (op == Op::kFilter && types.size() != 1)
      Fail("invalid-argument", "a filter's function must give one result, not %d", types.size());
    if (op == Op::kFilter) CheckPredicate(region.results[0].type());
    return data::TokenType();
  };
  return store.Apply(call).front();
}

void CheckBound(const std::vector<std::pair<Value, Tensor>>& feeds) {
  std::unordered_set<ValueKey> seen;
  for (const auto& [value, tensor] : feeds) {
    const bool same_dtype = value.dtype() == tensor.dtype();
    if (!seen.insert(KeyOf(value)).second)
      Fail("duplicate-feed", "`%s` was fed twice", value.name());
    if (same_dtype && value.shape().Admits(tensor.dims())) continue;
    throw Error(
        Diagnostic{.code = same_dtype ? "feed-shape" : "feed-type",
                   .message = absl::StrFormat("`%s` was fed %s, but is %s", value.name(),
                                              ToString(tensor.type()), ToString(value.type())),
                   .subjects = {SubjectOf(*value.node(), ToString(value.type()))}});
  }
}

void CheckFills(const std::vector<double>& fills, const std::vector<FeatureType>& types) {
  if (fills.size() != 1 && fills.size() != types.size()) {
    Fail("invalid-argument", "an element has %s, but there are %d values to pad with",
         CountOf(std::ssize(types), "part"), fills.size());
  }
  for (size_t i = 0; i < types.size(); ++i) {
    const double fill = fills[fills.size() == 1 ? 0 : i];
    if (IsFloat(types[i].dtype) || types[i].shape.is_static() ||
        Tensor(fill).Cast(types[i].dtype).Cast(kF64).item<double>() == fill)
      continue;
    Fail("type-mismatch", "%s is of %s, which cannot be padded with %g", data::NameOfPart(types, i),
         ToString(types[i].dtype), fill);
  }
}

void CheckBuckets(const Dims& boundaries, int64_t part, const std::vector<FeatureType>& types) {
  if (!std::ranges::is_sorted(boundaries))
    Fail("invalid-argument", "the boundaries %s must rise", ToString(boundaries));
  if (part < 0 || part >= std::ssize(types) || types[part].shape.rank() == 0)
    Fail("invalid-argument", "an element has no part %d with a length to go by", part);
}

}  // namespace

Dataset Dataset::Zip(const std::vector<Dataset>& datasets, Location location) {
  std::vector<Value> handles;
  std::vector<FeatureType> types;
  for (const Dataset& dataset : datasets) {
    handles.push_back(dataset.handle_);
    types.insert(types.end(), dataset.types_.begin(), dataset.types_.end());
  }
  NodeStore* store = StoreOf({handles.begin(), handles.end()});
  if (store == nullptr) return {};
  const Call call =
      data::TokenCall(Op::kZip, handles, {}, location, [&] { data::CheckNames(types); });
  return {data::AddAtTopLevel(*store, call), types,
          std::ranges::all_of(datasets, &Dataset::is_endless_)};
}

Dataset Dataset::RecordMap(const Recorder& function, Location location) const {
  std::vector<FeatureType> types;
  const Value handle = AddFunction(Op::kMap, *this, function, types, location);
  return {handle, types, is_endless_};
}

Dataset Dataset::RecordFilter(const Recorder& function, Location location) const {
  std::vector<FeatureType> answer;
  return {AddFunction(Op::kFilter, *this, function, answer, location), types_, is_endless_};
}

Dataset Dataset::Shuffle(const Operand& buffer_size, ShuffleOptions options,
                         Location location) const {
  if (handle_.node() == nullptr) return {};
  const Attributes attributes = {
      {data::kSeedAttr, Tensor(data::SeedFor(*handle_.node()->store, options.seed))},
      {data::kReshuffleAttr, options.reshuffle}};
  return {Derive(Op::kShuffle, handle_, {buffer_size}, location, attributes), types_, is_endless_};
}

Dataset Dataset::Repeat(Location location) const { return Repeat(-1, location); }

Dataset Dataset::Repeat(const Operand& count, Location location) const {
  const Value handle = Derive(Op::kRepeat, handle_, {count}, location);
  return {handle, types_, is_endless_ || FirstNumber(handle) == -1};
}

Dataset Dataset::Batch(const Operand& size, BatchOptions options, Location location) const {
  return RecordBatch(size, options.drop_remainder, nullptr, nullptr, 0, location);
}

Dataset Dataset::PaddedBatch(const Operand& size, const PaddingOptions& options,
                             Location location) const {
  return RecordBatch(size, options.drop_remainder, &options, nullptr, 0, location);
}

Dataset Dataset::BucketByLength(const Dims& boundaries, const Operand& size,
                                const BucketOptions& options, Location location) const {
  return RecordBatch(size, options.padding.drop_remainder, &options.padding, &boundaries,
                     options.part, location);
}

Dataset Dataset::RecordBatch(const Operand& size, bool drop_remainder,
                             const PaddingOptions* padding, const Dims* boundaries, int64_t part,
                             Location location) const {
  Attributes attributes;
  if (padding != nullptr) attributes.Set(data::kFillsAttr, padding->fills);
  if (boundaries != nullptr) {
    attributes.Set(data::kBoundariesAttr, *boundaries);
    attributes.Set(data::kBucketedPartAttr, part);
  }
  const Value handle =
      Derive(Op::kBatch, handle_, {size, Tensor(drop_remainder)}, location, attributes, [&] {
        if (padding != nullptr) CheckFills(padding->fills, types_);
        if (boundaries != nullptr) CheckBuckets(*boundaries, part, types_);
      });
  const Dim rows = is_endless_ || drop_remainder ? FirstNumber(handle).value_or(-1) : -1;
  std::vector<FeatureType> types = types_;
  for (FeatureType& type : types) type.shape = data::WithFirstAxis(rows, type.shape);
  return {handle, types, is_endless_};
}

Dataset Dataset::Take(const Operand& count, Location location) const {
  return {Derive(Op::kTake, handle_, {count}, location), types_};
}

Dataset Dataset::Skip(const Operand& count, Location location) const {
  return {Derive(Op::kSkip, handle_, {count}, location), types_, is_endless_};
}

Dataset Dataset::Shard(const Operand& count, const Operand& index, Location location) const {
  return {Derive(Op::kShard, handle_, {count, index}, location), types_, is_endless_};
}

Dataset Dataset::Prefetch(const Operand& count, Location location) const {
  return {Derive(Op::kPrefetch, handle_, {count}, location), types_, is_endless_};
}

Dataset Dataset::WithFeeds(const std::vector<std::pair<Value, Tensor>>& feeds,
                           Location location) const {
  if (handle_.node() == nullptr) return {};
  Call call = data::TokenCall(Op::kWithFeeds, {handle_}, {}, location, [&] { CheckBound(feeds); });
  for (const auto& [value, tensor] : feeds) {
    call.attributes.Set(data::kFeedAttr, tensor, call.inputs.size() - 1);
    call.inputs.push_back(value);
  }
  return {data::AddAtTopLevel(*handle_.node()->store, call), types_, is_endless_};
}

}  // namespace sluice
