// Descriptions of input pipelines. An `Iterator` takes a dataset's elements in turn.
//
//   Dataset data = Dataset::FromSlices(graph, {images, labels})
//                      .Shuffle(60000)
//                      .Repeat()
//                      .Batch(128)
//                      .Map([](Value x, Value y) { return std::tuple{Cast(x, kF32) / 255, y}; })
//                      .Prefetch(2);
//   auto [x, y] = Iterator(data).Next().Unpack<2>();
//
// The elements depend only on the data, the seeds and how often the iterator has been initialised.
// Sizes and counts may be numbers, or values that are computed when an iterator is initialised.

#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "frontend/control_flow.h"
#include "frontend/graph.h"
#include "ops/data/features.h"
#include "ops/data/file_formats.h"

namespace sluice {

struct ShuffleOptions {
  // Without one, the seed comes from the graph's and from how many random nodes precede this one.
  std::optional<uint64_t> seed;
  // Whether each epoch, and each initialisation of an iterator, has an order of its own.
  bool reshuffle = true;
};

struct BatchOptions {
  bool drop_remainder = false;  // Leave out a last batch that is short.
};

struct PaddingOptions {
  std::vector<double> fills = {0};  // One for each part, or one for all.
  bool drop_remainder = false;
};

struct BucketOptions {
  int64_t part = 0;  // The one whose first axis is an element's length.
  PaddingOptions padding;
};

// Gives the parts of element 0, 1, 2... in turn, and no parts at the end. Each pass over the data
// calls a fresh copy of it, perhaps on another thread.
using Generator = std::function<absl::StatusOr<std::vector<Tensor>>(int64_t index)>;

struct TfRecordOptions {
  bool gzipped = false;  // Whatever the files are called.
};

// A cheap handle, valid while its graph lives. Each method adds a node, and leaves this one as it
// is.
class Dataset {
 public:
  using Paths = std::vector<std::filesystem::path>;

  Dataset() = default;

  // The rows of host tensors or of values, such as placeholders, along their first axis.
  static Dataset FromSlices(const Graph& graph, const std::vector<Feature>& features,
                            Location location = Location::current());
  // One element.
  static Dataset FromElement(const Graph& graph, const std::vector<Feature>& features,
                             Location location = Location::current());
  // The i64 scalars from zero up to `count`.
  static Dataset Range(const Graph& graph, const Operand& count,
                       Location location = Location::current());
  // A saved graph does not keep the generator.
  static Dataset FromGenerator(const Graph& graph, const std::vector<FeatureType>& types,
                               Generator generator, Location location = Location::current());

  // The rows of arrays in files, one part for each file. They are held in memory.
  static Dataset FromIdx(const Graph& graph, const Paths& files,
                         Location location = Location::current());
  static Dataset FromNpy(const Graph& graph, const Paths& files,
                         Location location = Location::current());
  // One named part for each array.
  static Dataset FromNpz(const Graph& graph, const std::filesystem::path& file,
                         Location location = Location::current());

  // The records of one file after another, which are read as they are needed. Those whose names end
  // in ".gz" are inflated.
  static Dataset FromCsv(const Graph& graph, const Paths& files, const CsvOptions& options = {},
                         Location location = Location::current());
  static Dataset FromTfRecords(const Graph& graph, const Paths& files,
                               const std::vector<ExampleFeature>& features,
                               TfRecordOptions options = {},
                               Location location = Location::current());

  // The JPEG and PNG files in and below the subfolders of `folder`, one for each class, as the
  // parts "image", u8[height, width, channels], and "label", i64. With no subfolders there are no
  // labels.
  static Dataset FromImageFolder(const Graph& graph, const std::filesystem::path& folder,
                                 const ImageFolderOptions& options = {},
                                 Location location = Location::current());

  // The parts of one element of each, until one of them ends.
  static Dataset Zip(const std::vector<Dataset>& datasets, Location location = Location::current());

  // `function` is called once, at once, to record what is compiled and run for each element. It
  // takes `Features`, or one `Value` for each part, and returns `Features`, a value, or a tuple or
  // vector of values. It may use values from outside, read variables and draw random numbers.
  template <typename Function>
  Dataset Map(const Function& function, Location location = Location::current()) const {
    return RecordMap(Wrap(function, location), location);
  }
  // The elements for which such a function gives a scalar true.
  template <typename Function>
  Dataset Filter(const Function& function, Location location = Location::current()) const {
    return RecordFilter(Wrap(function, location), location);
  }

  // Draws each element at random from a buffer of the next `buffer_size`.
  Dataset Shuffle(const Operand& buffer_size, ShuffleOptions options = {},
                  Location location = Location::current()) const;
  // For ever, or `count` times.
  Dataset Repeat(Location location = Location::current()) const;
  Dataset Repeat(const Operand& count, Location location = Location::current()) const;
  // Stacks `size` elements along a new first axis.
  Dataset Batch(const Operand& size, BatchOptions options = {},
                Location location = Location::current()) const;
  // The same for elements that differ in size. Each axis is filled at its end, up to the longest.
  Dataset PaddedBatch(const Operand& size, const PaddingOptions& options = {},
                      Location location = Location::current()) const;
  // Padded batches of elements of similar length. Each of the rising `boundaries` starts a bucket.
  // A batch comes when its bucket is full, and what is left when the input ends.
  Dataset BucketByLength(const Dims& boundaries, const Operand& size,
                         const BucketOptions& options = {},
                         Location location = Location::current()) const;
  Dataset Take(const Operand& count, Location location = Location::current()) const;
  Dataset Skip(const Operand& count, Location location = Location::current()) const;
  // Elements `index`, `index + count`, `index + 2 * count`...
  Dataset Shard(const Operand& count, const Operand& index,
                Location location = Location::current()) const;
  // A thread keeps up to `count` elements ready.
  Dataset Prefetch(const Operand& count = 2, Location location = Location::current()) const;

  // Every iterator over the result has these feeds, unless its initialiser is given others.
  Dataset WithFeeds(const std::vector<std::pair<Value, Tensor>>& feeds,
                    Location location = Location::current()) const;

  // Those of an element's parts.
  const std::vector<FeatureType>& types() const { return types_; }
  // The dataset's node.
  const Value& handle() const { return handle_; }

 private:
  using Recorder = std::function<std::vector<Feature>(const Features&)>;
  static constexpr size_t kMaxParameters = 16;

  Dataset(Value handle, std::vector<FeatureType> types, bool is_endless = false)
      : handle_(handle), types_(std::move(types)), is_endless_(is_endless) {}

  Dataset RecordBatch(const Operand& size, bool drop_remainder, const PaddingOptions* padding,
                      const Dims* boundaries, int64_t part, Location location) const;
  Dataset RecordMap(const Recorder& function, Location location) const;
  Dataset RecordFilter(const Recorder& function, Location location) const;

  template <typename Function, typename... Arguments>
  static std::vector<Feature> Invoke(const Function& function, const Arguments&... arguments) {
    if constexpr (std::is_same_v<std::decay_t<decltype(function(arguments...))>, Features>) {
      return function(arguments...);
    } else {
      const std::vector<Operand> results = internal::ResultsOf(function, arguments...);
      return {results.begin(), results.end()};
    }
  }

  template <typename Function, typename... Values>
  static constexpr size_t ParameterCount() {
    if constexpr (std::is_invocable_v<Function, Values...> || sizeof...(Values) > kMaxParameters) {
      return sizeof...(Values);
    } else {
      return ParameterCount<Function, Value, Values...>();
    }
  }

  template <typename Function>
  static Recorder Wrap(const Function& function, Location location) {
    return [=, &function](const Features& features) {
      if constexpr (std::is_invocable_v<Function, Features>) {
        return Invoke(function, features);
      } else {
        constexpr size_t kCount = ParameterCount<Function, Value>();
        static_assert(kCount <= kMaxParameters, "the function must take `Features`, or `Value`s");
        return std::apply([&](const auto&... each) { return Invoke(function, each...); },
                          features.Unpack<kCount>(location));
      }
    };
  }

  Value handle_;
  std::vector<FeatureType> types_;
  bool is_endless_ = false;  // If so, no batch is short.
};

}  // namespace sluice
