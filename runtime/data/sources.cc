#include "core/concurrency/forking.h"
#include "ops/data/data_ops.h"
#include "ops/data/generators.h"
#include "runtime/data/stages.h"

namespace sluice::data {
namespace {

using Lookup = std::function<void(int64_t index, Parts& element)>;

class IndexCursor : public Cursor {
 public:
  IndexCursor(int64_t length, Lookup lookup) : length_(length), lookup_(std::move(lookup)) {}

 protected:
  bool Produce(Parts& element) override {
    if (position() == length_) return false;
    lookup_(position(), element);
    return true;
  }
  void Advance(int64_t target) override { set_position(std::min(target, length_)); }

 private:
  int64_t length_;
  Lookup lookup_;
};

Stage Indexed(int64_t length, const Lookup& lookup) {
  return {[=](uint64_t) { return std::make_unique<IndexCursor>(length, lookup); }, length};
}

class GeneratorCursor : public Cursor {
 public:
  GeneratorCursor(Generator generator, std::vector<FeatureType> types,
                  std::shared_ptr<StreamPrefix> prefix)
      : generator_(std::move(generator)), types_(std::move(types)), prefix_(std::move(prefix)) {}

 protected:
  bool Produce(Parts& element) override {
    absl::StatusOr<std::vector<Tensor>> tensors = Call();
    if (!tensors.ok()) FailFor(std::string(tensors.status().message()));
    if (tensors->empty()) {
      prefix_->NoteEnd(position());
      return false;
    }
    // The generator may fill the same memory again.
    for (Tensor& tensor : *tensors) tensor.mutable_bytes();
    CheckParts(TypesOf(*tensors), types_, "the generator's dataset");
    prefix_->NoteRecord(position(), [&] { return ChecksumOf(*tensors); });
    element = ToParts(*std::move(tensors));
    return true;
  }

 private:
  absl::StatusOr<std::vector<Tensor>> Call() {
    try {
      const Idle idle;  // It may wait for anything.
      return generator_(position());
    } catch (const std::exception& exception) {
      FailFor(exception.what());
    } catch (...) {
      FailFor("it threw an exception");
    }
  }

  [[noreturn]] void FailFor(const std::string& reason) const {
    Fail("generator-failed", "the generator failed at element %d: %s", position(), reason);
  }

  Generator generator_;
  std::vector<FeatureType> types_;
  std::shared_ptr<StreamPrefix> prefix_;
};

}  // namespace

Stage Slices(const std::vector<Tensor>& arrays) {
  std::vector<FeatureType> types;
  for (const Tensor& array : arrays) types.push_back({"", array.dtype(), array.dims()});
  if (types.empty()) Fail("invalid-argument", "an element needs at least one part");
  CheckSameRows(types);
  Parts first;
  for (const Tensor& array : arrays) first.push_back(Part::FirstRow(array));
  return Indexed(arrays[0].dims()[0], [first](int64_t index, Parts& element) {
    element.clear();
    for (const Part& part : first) element.push_back(part.Row(index));
  });
}

Stage OneElement(std::vector<Tensor> tensors) {
  return Indexed(
      1, [parts = ToParts(std::move(tensors))](int64_t, Parts& element) { element = parts; });
}

Stage Range(int64_t start, int64_t stop, int64_t step, DType dtype) {
  // Unsigned, as the distance between two numbers may exceed both.
  const auto first = static_cast<uint64_t>(start);
  const auto stride = static_cast<uint64_t>(step);
  const uint64_t distance = step > 0 ? stop - first : first - stop;
  const bool is_empty = step > 0 ? stop <= start : stop >= start;
  const uint64_t length = is_empty ? 0 : ((distance - 1) / (step > 0 ? stride : -stride)) + 1;
  return Indexed(std::min<uint64_t>(length, kEndless), [=](int64_t index, Parts& element) {
    element = {Part::Whole(Tensor(static_cast<int64_t>(first + (index * stride))).Cast(dtype))};
  });
}

Stream Generated(const Attributes& attributes) {
  const std::optional<Generator> generator = GeneratorOf(attributes.Get(kTokenAttr));
  if (!generator) {
    throw Error(Diagnostic{
        .code = "lost-generator",
        .message = "the dataset's elements come from a C++ generator, which a saved graph lacks",
        .help = "feed the iterator's outputs, or give it another dataset with `InitializerFor`"});
  }
  return
      [generator = *generator, types = TypesOf(attributes)](std::shared_ptr<StreamPrefix> prefix) {
        return std::make_unique<GeneratorCursor>(generator, types, std::move(prefix));
      };
}

}  // namespace sluice::data
