#include "runtime/data/pipeline_builder.h"

#include <unordered_map>

#include "frontend/hidden_variables.h"
#include "ops/data/data_ops.h"
#include "ops/data/file_sources.h"
#include "ops/data/recording.h"
#include "ops/primitives/threefry.h"
#include "runtime/data/input_check.h"
#include "runtime/data/stages.h"

namespace sluice::data {
namespace {

// Stages call one another, and a dataset that is used twice is there twice.
constexpr int64_t kMaxStages = 1000;
constexpr int64_t kUsualPrefetch = 2;

std::vector<int64_t> NumbersOf(Op op, const std::vector<Tensor>& tensors) {
  std::vector<int64_t> numbers;
  for (const Tensor& tensor : tensors) {
    if (tensor.size() != 1)
      Fail("shape-mismatch", "a size or a count must be a scalar, not %s", ToString(tensor.type()));
    numbers.push_back(tensor.Cast(kI64).item<int64_t>());
  }
  CheckNumbers(op, numbers);
  return numbers;
}

uint64_t SeedOf(const Node& shuffle, std::span<const int64_t> numbers) {
  const std::span given = numbers.subspan(1);
  const bool is_given = std::ranges::count(given, 0) < std::ssize(given);
  uint64_t seed = is_given ? 0 : shuffle.attributes.Get(kSeedAttr).item<uint64_t>();
  for (const int64_t more : given) seed = Threefry(seed, more);
  return seed;
}

Stage WithNumbers(Op op, const Node& node, Stage input, const std::vector<int64_t>& numbers,
                  Logbook logbook) {
  const int64_t count = numbers[0] == -1 ? kEndless : numbers[0];
  switch (op) {
    case Op::kShuffle:
      return Shuffled(std::move(input), count, SeedOf(node, numbers),
                      node.attributes.Get(kReshuffleAttr));
    case Op::kRepeat:
      return Repeated(std::move(input), count, logbook);
    case Op::kBatch: {
      const Attributes& settings = node.attributes;
      const Batching batching = {count, numbers[1] != 0, settings.Get(kFillsAttr)};
      if (!settings.Has(kBoundariesAttr)) return Batched(std::move(input), batching);
      return Bucketed(std::move(input), batching, settings.Get(kBoundariesAttr),
                      settings.Get(kBucketedPartAttr));
    }
    case Op::kTake:
      return Strided(std::move(input), 0, 1, count);
    case Op::kSkip:
      return Strided(std::move(input), count, 1, count == kEndless ? 0 : kEndless);
    case Op::kShard:
      return Strided(std::move(input), numbers[1], count, kEndless);
    default:
      return Prefetched(std::move(input), count == kEndless ? kUsualPrefetch : count);
  }
}

// For a shuffle whose two seeds are zero. It reads the session's seed as each pass starts, so a
// checkpoint that is restored after the iterator was initialised still gives its own order.
void UseSessionSeed(const Node& node, Stage input, const std::vector<int64_t>& numbers,
                    const SessionServices& session, Stage& shuffle) {
  if (numbers.size() != 3 || numbers[1] != 0 || numbers[2] != 0) return;
  shuffle.make_cursor = [&node, &session, input = std::move(input), size = numbers[0],
                         variable = SessionSeed(*node.store, {})](uint64_t pass) {
    const std::vector<int64_t> seeded = NumbersOf(
        Op::kShuffle, {size, node.attributes.Get(kSeedAttr), session.read(variable.at_start())});
    return WithNumbers(Op::kShuffle, node, input, seeded, {}).make_cursor(pass);
  };
}

}  // namespace

// One build.
class PipelineBuilder::Assembly {
 public:
  Assembly(PipelineBuilder& builder, size_t callers_feeds, SeekIndex& seek_index,
           Fingerprint& fingerprint)
      : builder_(builder),
        callers_feeds_(callers_feeds),
        seek_index_(seek_index),
        fingerprint_(fingerprint) {}

  // The tensors of all the stages that have the same feeds are computed in one run.
  Stage Build(const Node& dataset, const std::vector<Request::Feed>& feeds) {
    Request request = {.feeds = feeds};
    Collect(dataset, request.fetches);
    const std::vector<Tensor> tensors = builder_.session_.compute(request, callers_feeds_);
    Scope scope = {feeds};
    for (size_t i = 0; i < tensors.size(); ++i)
      scope.tensors.try_emplace(KeyOf(request.fetches[i]), tensors[i]);
    return StageOf(dataset, scope);
  }

 private:
  struct Scope {
    const std::vector<Request::Feed>& feeds;
    std::unordered_map<ValueKey, Tensor> tensors;
  };

  std::vector<Value> OperandsOf(const Node& node) {
    const size_t handles = HandleCount(node);
    if (!node.regions.empty()) return builder_.FunctionOf(node).function().CapturedValues();
    return {node.inputs.begin() + static_cast<int64_t>(handles), node.inputs.end()};
  }

  void Collect(const Node& node, std::vector<Value>& operands) {
    if (++collected_ > kMaxStages)
      Fail("invalid-argument", "a dataset cannot have more than %d stages", kMaxStages);
    // Feeding a dataset's handle hides it from the check of a run, but not from here.
    if (node.defect) throw Error(Blame(node, *node.defect));
    const size_t handles = HandleCount(node);
    if (OpOf(node) == Op::kWithFeeds) return;
    for (size_t i = 0; i < handles; ++i) Collect(*node.inputs[i].node(), operands);
    for (const Value operand : OperandsOf(node)) {
      if (operand.node()->region != nullptr && !ConstantOf(operand)) {
        throw Error(Blame(node, {.code = "unsupported-control-flow",
                                 .message = "a dataset is made from `" + operand.name() +
                                            "`, which is inside a branch, a loop or a call"}));
      }
      operands.push_back(operand);
    }
  }

  Stage StageOf(const Node& node, const Scope& scope) {
    if (OpOf(node) == Op::kWithFeeds) {
      std::vector<Request::Feed> feeds = scope.feeds;
      AddBoundFeeds(node, feeds);
      return Build(*node.inputs[0].node(), feeds);
    }
    std::vector<Stage> inputs;
    for (size_t i = 0; i < HandleCount(node); ++i)
      inputs.push_back(StageOf(*node.inputs[i].node(), scope));
    std::vector<Tensor> tensors;
    for (const Value operand : OperandsOf(node))
      tensors.push_back(scope.tensors.at(KeyOf(operand)));
    try {
      Stage stage = Make(node, inputs, tensors);
      if (OpOf(node) == Op::kShuffle && node.attributes.Get(kPerSessionAttr)) {
        UseSessionSeed(node, std::move(inputs[0]), NumbersOf(Op::kShuffle, tensors),
                       builder_.session_, stage);
      }
      stage.node = &node;
      return stage;
    } catch (const Error& error) {
      throw Error(Blame(node, error.diagnostics().front()));
    }
  }

  Stage Make(const Node& node, std::vector<Stage> inputs, std::vector<Tensor> tensors) {
    const Logbook logbook = {&seek_index_, made_++};
    const auto function = [&]() -> Function {
      FingerprintFunction(node, tensors);
      return [&compiled = builder_.FunctionOf(node), tensors](const Parts& element, uint64_t key) {
        return compiled.Call(element, tensors, key);
      };
    };
    switch (const Op op = OpOf(node).value()) {
      case Op::kSlices:
        fingerprint_.AddTensors(tensors);
        return Slices(tensors);
      case Op::kElement:
        fingerprint_.AddTensors(tensors);
        return OneElement(std::move(tensors));
      case Op::kRange: {
        const std::vector<int64_t> numbers = NumbersOf(op, tensors);
        fingerprint_.AddTensors({Tensor::Vector(numbers)});
        has_range_ = true;
        // Only a loaded range declares its type.
        return Range(
            numbers[0], numbers[1], numbers[2],
            node.attributes.Has(kPartDTypeAttr, 0) ? node.attributes.Get(kPartDTypeAttr, 0) : kI64);
      }
      case Op::kGenerator:
        return fingerprint_.AddStream(Generated(node.attributes));
      case Op::kArrayFiles:
        tensors = builder_.ArraysOf(node);
        fingerprint_.AddTensors(tensors);
        return Slices(tensors);
      case Op::kCsv:
        return fingerprint_.AddStream(CsvRows(node.attributes));
      case Op::kTfRecords:
        return fingerprint_.AddStream(Examples(node.attributes));
      case Op::kImageFiles:
        return Images(node.attributes, fingerprint_);
      case Op::kZip:
        return Zipped(std::move(inputs));
      case Op::kConcatenate:
        return Concatenated(std::move(inputs[0]), std::move(inputs[1]));
      case Op::kSamePass:
        return {[input = inputs[0]](uint64_t) { return input.Open(0); }, inputs[0].length};
      case Op::kMap:
        return Mapped(std::move(inputs[0]), function());
      case Op::kFilter:
        return Filtered(std::move(inputs[0]), function(), logbook);
      default: {
        const std::vector<int64_t> numbers = NumbersOf(op, tensors);
        FingerprintNumbers(op, node, numbers);
        return WithNumbers(op, node, std::move(inputs[0]), numbers, logbook);
      }
    }
  }

  // A scalar in a map changes how a row is prepared, and not which row it is. That does not hold
  // for a table, for a filter, or for a map that makes its rows from the numbers of a range.
  void FingerprintFunction(const Node& node, const std::vector<Tensor>& captured) {
    const bool scalars_count = has_range_ || OpOf(node) == Op::kFilter;
    const FunctionGraph& function = builder_.FunctionOf(node).function();
    for (const std::vector<Tensor>& values : {captured, function.Constants()}) {
      for (const Tensor& value : values) {
        if (scalars_count || value.size() > 1) fingerprint_.AddUnordered(value);
      }
    }
  }

  // A limit, such as the count of epochs, may change between runs. It moves elements only if the
  // stage is repeated.
  void FingerprintNumbers(Op op, const Node& node, const std::vector<int64_t>& numbers) {
    switch (op) {
      case Op::kShuffle:
        return fingerprint_.AddTensors(
            {numbers[0], SeedOf(node, numbers), node.attributes.Get(kReshuffleAttr)});
      case Op::kBatch:
        limits_.emplace_back(numbers[1]);
        if (node.attributes.Has(kBoundariesAttr))
          fingerprint_.AddTensors({Tensor::Vector(node.attributes.Get(kBoundariesAttr)),
                                   node.attributes.Get(kBucketedPartAttr)});
        return fingerprint_.AddTensors({Tensor(numbers[0])});
      case Op::kRepeat:
        fingerprint_.AddTensors(std::exchange(limits_, {}));
        [[fallthrough]];
      case Op::kTake:
        limits_.emplace_back(numbers[0]);
        return;
      case Op::kPrefetch:
        return;
      default:
        return fingerprint_.AddTensors({Tensor::Vector(numbers)});
    }
  }

  PipelineBuilder& builder_;
  size_t callers_feeds_;
  SeekIndex& seek_index_;
  Fingerprint& fingerprint_;
  std::vector<Tensor> limits_;  // Of the stages so far that only cut the end off.
  bool has_range_ = false;
  int64_t collected_ = 0;
  int64_t made_ = 0;
};

Stage PipelineBuilder::Build(const Node& dataset, const std::vector<Request::Feed>& feeds,
                             SeekIndex& seek_index, Fingerprint& fingerprint) {
  return Assembly(*this, feeds.size(), seek_index, fingerprint).Build(dataset, feeds);
}

CompiledFunction& PipelineBuilder::FunctionOf(const Node& node) {
  const std::scoped_lock lock(mutex_);
  std::unique_ptr<CompiledFunction>& function = functions_[&node];
  if (!function) function = session_.compile(*node.regions[0]);
  return *function;
}

std::vector<Tensor> PipelineBuilder::ArraysOf(const Node& node) {
  Arrays fresh;
  for (const std::string& file : node.attributes.Get(kFilesAttr)) {
    std::error_code ignored;  // Reading it will say.
    fresh.stamps.emplace_back(std::filesystem::last_write_time(file, ignored),
                              std::filesystem::file_size(file, ignored));
  }
  const std::scoped_lock lock(mutex_);
  Arrays& kept = arrays_[&node];
  if (!kept.tensors.empty() && kept.stamps == fresh.stamps) return kept.tensors;
  std::vector<TensorType> rows;
  for (const auto& [name, array] : ReadArrays(node.attributes)) {
    fresh.tensors.push_back(array);
    rows.push_back({array.dtype(), WithoutFirstAxis(array.dims())});
  }
  CheckParts(rows, TypesOf(node.attributes), "the dataset, from the files as they were,");
  kept = std::move(fresh);
  return kept.tensors;
}

}  // namespace sluice::data
