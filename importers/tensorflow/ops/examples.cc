// Ops that parse `tf.train.Example` and `tf.train.SequenceExample` records.

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "importers/tensorflow/ops/arguments.h"
#include "importers/tensorflow/ops/host_arguments.h"
#include "importers/tensorflow/ops/registry.h"
#include "ops/strings/examples.h"

namespace sluice::tensorflow {
namespace {

// The features that an op asks for, of its context or of its lists, by how it gives them.
struct Wanted {
  std::vector<std::string> sparse;
  std::vector<std::string> dense;
  std::vector<std::string> ragged;
  std::string prefix;  // Of the attributes that describe them.
  std::string dense_types;
};

std::vector<std::string> KeysIn(std::span<const Tensor> tensors) {
  std::vector<std::string> keys;
  for (const Tensor& tensor : tensors)
    std::ranges::copy(tensor.strings(), std::back_inserter(keys));
  return keys;
}

// Hands out an op's inputs in order, from the one at `first` on.
class Inputs {
 public:
  Inputs(const HostCall& op, size_t first) : op_(op) { Take(first); }

  std::span<const Tensor> Take(size_t count) {
    if (count > op_.inputs.size() - next_) Fail("invalid-node", "it has too few inputs");
    return op_.inputs.subspan(std::exchange(next_, next_ + count), count);
  }
  std::vector<std::string> Keys() { return KeysIn(Take(1)); }
  // The older ops have a scalar for each key, and count them in an attribute.
  std::vector<std::string> Keys(std::string_view count) {
    return KeysIn(Take(op_.attributes.GetOr<int64_t>(count, 0)));
  }

 private:
  const HostCall& op_;
  size_t next_ = 0;
};

class Parser {
 public:
  Parser(const HostCall& op, Wanted context, Wanted lists = {})
      : op_(op), records_(op[0]), context_(std::move(context)), lists_(std::move(lists)) {
    if (records_.rank() > 1)
      Fail("shape-mismatch", "the records must be a vector or a scalar, not %s",
           ToString(records_.type()));
    const std::vector<FeatureRequest> features = Requests(context_);
    values_ = ParseExamples(records_, features, Requests(lists_));
  }

  // Sparse tensors, dense ones, and then the values and the splits of ragged ones.
  void AddContext(std::span<const Tensor> defaults) {
    AddSparse(context_,
              [](const FeatureValues& values) { return std::vector<Dims>{values.rows.lengths}; });
    for (size_t i = 0; i < context_.dense.size(); ++i)
      results.push_back(
          Dense(context_.dense[i], ShapeOf(context_, i), values_[next_++], defaults[i]));
    const std::span<const FeatureValues> ragged = Take(context_.ragged.size());
    for (const FeatureValues& values : ragged) results.push_back(values.rows.values);
    for (size_t i = 0; i < ragged.size(); ++i) AddSplits(context_, i, ragged[i].rows);
  }

  // The same, with the lengths after the dense tensors, and outer splits before the inner ones.
  void AddLists(absl::FunctionRef<bool(size_t)> may_be_missing) {
    AddSparse(lists_, [](const FeatureValues& values) {
      return std::vector{values.steps, values.rows.lengths};
    });
    const std::span<const FeatureValues> dense = Take(lists_.dense.size());
    for (size_t i = 0; i < dense.size(); ++i) {
      if (!may_be_missing(i)) RequirePresent(lists_.dense[i], dense[i]);
      results.push_back(DenseSteps(lists_.dense[i], ShapeOf(lists_, i).sizes(), dense[i]));
    }
    for (const FeatureValues& values : dense)
      results.push_back(Tensor::Of(records_.dims(), values.steps));
    const std::span<const FeatureValues> ragged = Take(lists_.ragged.size());
    for (const FeatureValues& values : ragged) results.push_back(values.rows.values);
    for (size_t i = 0; i < ragged.size(); ++i) AddSplits(lists_, i, {.lengths = ragged[i].steps});
    for (size_t i = 0; i < ragged.size(); ++i) AddSplits(lists_, i, ragged[i].rows);
  }

  Tensors results;

 private:
  std::vector<FeatureRequest> Requests(const Wanted& wanted) const {
    std::vector<FeatureRequest> requests;
    const auto add = [&](const std::vector<std::string>& keys, const std::string& attribute) {
      const std::vector<DType> dtypes = DTypesOf(op_.attributes, attribute);
      if (dtypes.size() != keys.size())
        Fail("invalid-node", "it has %d keys for the %d types in `%s`", keys.size(), dtypes.size(),
             attribute);
      for (size_t i = 0; i < keys.size(); ++i) requests.push_back({keys[i], dtypes[i]});
    };
    if (wanted.dense_types.empty()) return requests;
    add(wanted.sparse, wanted.prefix + "sparse_types");
    add(wanted.dense, wanted.dense_types);
    add(wanted.ragged, wanted.prefix + "ragged_value_types");
    return requests;
  }

  std::span<const FeatureValues> Take(size_t count) {
    return std::span(values_).subspan(std::exchange(next_, next_ + count), count);
  }

  const Shape& ShapeOf(const Wanted& wanted, size_t i) const {
    const auto& shape = op_.Get<Shape>(absl::StrCat(wanted.prefix, "dense_shapes.", i));
    if (!shape.has_rank()) Fail("invalid-node", "a dense feature has a shape of unknown rank");
    return shape;
  }

  Dims WithBatch(Dims dims) const {
    dims.insert(dims.begin(), records_.dims().begin(), records_.dims().end());
    return dims;
  }

  // All the indices come first, then the values, then the shapes. One record has no batch axis.
  void AddSparse(const Wanted& wanted,
                 absl::FunctionRef<std::vector<Dims>(const FeatureValues&)> levels_of) {
    std::vector<std::vector<Tensor>> tensors;
    for (const FeatureValues& values : Take(wanted.sparse.size())) {
      std::vector<Dims> levels = levels_of(values);
      const int64_t count = values.rows.values.size();
      if (records_.rank() == 0) levels.erase(levels.begin());
      tensors.push_back(!levels.empty()
                            ? AsSparse(levels, values.rows.values)
                            : std::vector{Tensor::Of({count, 1}, AxisRange(0, count)),
                                          values.rows.values, Tensor::Vector(Dims{count})});
    }
    for (size_t part = 0; part < 3; ++part) {
      for (const std::vector<Tensor>& tensor : tensors) results.push_back(tensor[part]);
    }
  }

  void AddSplits(const Wanted& wanted, size_t i, const Ragged& rows) {
    const std::vector<DType> dtypes =
        DTypesOf(op_.attributes, wanted.prefix + "ragged_split_types");
    if (i >= dtypes.size()) Fail("invalid-node", "a ragged feature has no type for its splits");
    results.push_back(Tensor::Vector(rows.Splits()).Cast(dtypes[i]));
  }

  static void RequirePresent(const std::string& key, const FeatureValues& values) {
    const auto missing = std::ranges::find(values.is_present, false);
    if (missing == values.is_present.end()) return;
    Fail("invalid-data", "record %d lacks the feature `%s`, which has no default",
         missing - values.is_present.begin(), key);
  }

  [[noreturn]] static void FailForLength(const std::string& key, size_t record, int64_t length,
                                         const Shape& shape) {
    Fail("invalid-data", "the feature `%s` of record %d has %s, which do not fit its shape %s", key,
         record, CountOf(length, "value"), ToString(shape));
  }

  // If its first size is unknown, the default is what shorter records are padded with.
  Tensor Dense(const std::string& key, const Shape& shape, const FeatureValues& values,
               const Tensor& fallback) const {
    const bool varies = shape.rank() > 0 && !shape[0].is_known();
    Dims dims = (varies ? WithDim(shape, 0, 1) : shape).sizes();
    const int64_t size = ElementCount(dims);
    const Dims& lengths = values.rows.lengths;
    if (!varies && fallback.size() == 0 && size > 0) {
      RequirePresent(key, values);
    } else if (fallback.size() != (varies ? 1 : size)) {
      Fail("shape-mismatch", "the default of `%s` is %s, which does not fit its shape %s", key,
           ToString(fallback.type()), ToString(shape));
    }
    for (size_t record = 0; record < lengths.size(); ++record) {
      const bool fits = varies && size > 0 ? lengths[record] % size == 0 : lengths[record] == size;
      if (values.is_present[record] && !fits) FailForLength(key, record, lengths[record], shape);
    }
    if (varies) {
      dims[0] = values.rows.longest() / std::max<int64_t>(size, 1);
      return values.rows.Padded(values.rows.longest(), fallback).Reshaped(WithBatch(dims));
    }
    Dims positions;
    int64_t next = 0;
    for (const bool is_present : values.is_present) {
      for (int64_t i = 0; i < size; ++i) positions.push_back(is_present ? next++ : -1 - i);
    }
    return PickElements(values.rows.values, fallback, positions).Reshaped(WithBatch(dims));
  }

  // Shorter records are padded with zeros.
  Tensor DenseSteps(const std::string& key, Dims dims, const FeatureValues& values) const {
    const int64_t size = ElementCount(dims);
    Ragged by_record = {values.rows.values};
    auto length = values.rows.lengths.begin();
    for (const int64_t steps : values.steps) {
      for (int64_t step = 0; step < steps; ++step, ++length) {
        if (*length != size) FailForLength(key, by_record.lengths.size(), *length, dims);
      }
      by_record.lengths.push_back(steps * size);
    }
    dims.insert(dims.begin(), Ragged{.lengths = values.steps}.longest());
    return by_record.Padded(by_record.longest(), Tensor::Zeros(by_record.values.dtype(), {}))
        .Reshaped(WithBatch(dims));
  }

  const HostCall& op_;
  const Tensor& records_;
  Wanted context_;
  Wanted lists_;
  std::vector<FeatureValues> values_;
  size_t next_ = 0;
};

Tensors Parse(const HostCall& op, Wanted wanted, Inputs& inputs) {
  wanted.dense_types = "Tdense";
  const std::span<const Tensor> defaults = inputs.Take(wanted.dense.size());
  Parser parser(op, std::move(wanted));
  parser.AddContext(defaults);
  return std::move(parser.results);
}

// The second input of most of these only names the records, for TensorFlow's own messages.
Tensors ParseBatch(const HostCall& op) {
  Inputs inputs(op, /*first=*/2);
  return Parse(op, {inputs.Keys("Nsparse"), inputs.Keys("Ndense")}, inputs);
}

Tensors ParseBatchV2(const HostCall& op) {
  Inputs inputs(op, /*first=*/2);
  return Parse(op, {inputs.Keys(), inputs.Keys(), inputs.Keys()}, inputs);
}

Tensors ParseSingle(const HostCall& op) {
  Inputs inputs(op, /*first=*/1);
  return Parse(op, {TextsOf(op.attributes, "sparse_keys"), TextsOf(op.attributes, "dense_keys")},
               inputs);
}

Tensors ParseSequences(const HostCall& op, Wanted context, Wanted lists, Inputs& inputs,
                       absl::FunctionRef<bool(size_t)> may_be_missing) {
  context.prefix = "context_";
  context.dense_types = "Tcontext_dense";
  lists.prefix = "feature_list_";
  lists.dense_types = "feature_list_dense_types";
  const std::span<const Tensor> defaults = inputs.Take(context.dense.size());
  Parser parser(op, std::move(context), std::move(lists));
  parser.AddContext(defaults);
  parser.AddLists(may_be_missing);
  return std::move(parser.results);
}

Tensors ParseSequencesV2(const HostCall& op) {
  Inputs inputs(op, /*first=*/2);
  const Wanted context = {inputs.Keys(), inputs.Keys(), inputs.Keys()};
  const Wanted lists = {inputs.Keys(), inputs.Keys(), inputs.Keys()};
  const std::span<const bool> optional = inputs.Take(1)[0].data<bool>();
  return ParseSequences(op, context, lists, inputs,
                        [&](size_t i) { return i < optional.size() && optional[i]; });
}

Tensors ParseSingleSequence(const HostCall& op) {
  Inputs inputs(op, /*first=*/1);
  const std::vector<std::string> optional = inputs.Keys();
  const Wanted context = {inputs.Keys("Ncontext_sparse"), inputs.Keys("Ncontext_dense")};
  const Wanted lists = {inputs.Keys("Nfeature_list_sparse"), inputs.Keys("Nfeature_list_dense")};
  return ParseSequences(op, context, lists, inputs,
                        [&](size_t i) { return std::ranges::count(optional, lists.dense[i]) > 0; });
}

const bool kRegistered = RegisterTensorFlowOps({
    {"ParseExample",
     "string, string, Nsparse?*string, Ndense?*string, Tdense... -> sparse_indices:Nsparse?*i64, "
     "sparse_values:sparse_types..., sparse_shapes:Nsparse?*i64, dense_values:Tdense...",
     OnHost(ParseBatch)},
    {"ParseExampleV2",
     "string, string, string, string, string, Tdense... -> sparse_indices:num_sparse?*i64, "
     "sparse_values:sparse_types..., sparse_shapes:num_sparse?*i64, dense_values:Tdense..., "
     "ragged_values:ragged_value_types..., ragged_row_splits:ragged_split_types...",
     OnHost(ParseBatchV2)},
    {"ParseSingleExample",
     "string, Tdense... -> sparse_indices:num_sparse?*i64, sparse_values:sparse_types..., "
     "sparse_shapes:num_sparse?*i64, dense_values:Tdense...",
     OnHost(ParseSingle)},
    {"ParseSequenceExampleV2",
     "string, string, string, string, string, string, string, string, bool, Tcontext_dense... -> "
     "context_sparse_indices:Ncontext_sparse?*i64, context_sparse_values:context_sparse_types..., "
     "context_sparse_shapes:Ncontext_sparse?*i64, context_dense_values:Tcontext_dense..., "
     "context_ragged_values:context_ragged_value_types..., "
     "context_ragged_row_splits:context_ragged_split_types..., "
     "feature_list_sparse_indices:Nfeature_list_sparse?*i64, "
     "feature_list_sparse_values:feature_list_sparse_types..., "
     "feature_list_sparse_shapes:Nfeature_list_sparse?*i64, "
     "feature_list_dense_values:feature_list_dense_types..., "
     "feature_list_dense_lengths:Nfeature_list_dense?*i64, "
     "feature_list_ragged_values:feature_list_ragged_value_types..., "
     "feature_list_ragged_outer_splits:feature_list_ragged_split_types..., "
     "feature_list_ragged_inner_splits:feature_list_ragged_split_types...",
     OnHost(ParseSequencesV2)},
    {"ParseSingleSequenceExample",
     "string, string, Ncontext_sparse?*string, Ncontext_dense?*string, "
     "Nfeature_list_sparse?*string, Nfeature_list_dense?*string, Tcontext_dense..., string -> "
     "context_sparse_indices:Ncontext_sparse?*i64, context_sparse_values:context_sparse_types..., "
     "context_sparse_shapes:Ncontext_sparse?*i64, context_dense_values:Tcontext_dense..., "
     "feature_list_sparse_indices:Nfeature_list_sparse?*i64, "
     "feature_list_sparse_values:feature_list_sparse_types..., "
     "feature_list_sparse_shapes:Nfeature_list_sparse?*i64, "
     "feature_list_dense_values:feature_list_dense_types...",
     OnHost(ParseSingleSequence)},
});

}  // namespace
}  // namespace sluice::tensorflow
