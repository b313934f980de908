// The datasets that pipelines start from.

#include "frontend/node_store.h"
#include "ops/data/attributes.h"
#include "ops/data/dataset.h"
#include "ops/data/file_sources.h"
#include "ops/data/generators.h"
#include "ops/data/image_folder.h"
#include "ops/data/recording.h"

namespace sluice {
namespace {

using data::Op;

std::vector<FeatureType> Materialize(NodeStore& store, const std::vector<Feature>& features,
                                     std::vector<Value>& values, Location location) {
  const ContextChange top = AtTopLevel(store);
  std::vector<FeatureType> types;
  for (const auto& [name, operand] : features) {
    const Value value =
        values.emplace_back(store.Materialize(operand, CommonDType({operand}), location));
    types.push_back({name, value.dtype(), data::WithoutNames(value.shape())});
  }
  return types;
}

// `describe` gives the types, and may add attributes. What it throws is the node's defect.
std::pair<Value, std::vector<FeatureType>> AddFiles(
    const Graph& graph, Op op, const Dataset::Paths& files, Location location,
    const std::function<std::vector<FeatureType>(Attributes&)>& describe) {
  Attributes attributes = {{kFilesAttr, std::vector<std::string>(files.begin(), files.end())}};
  std::vector<FeatureType> types;
  std::exception_ptr failure;
  try {
    if (files.empty()) Fail("invalid-argument", "the dataset was given no files");
    types = describe(attributes);
    data::CheckDeclared(types);
    data::SetTypes(attributes, types);
  } catch (const Error&) {
    failure = std::current_exception();
    types.clear();
  }
  const Call call = data::TokenCall(op, {}, attributes, location, [&] {
    if (failure) std::rethrow_exception(failure);
  });
  return {data::AddAtTopLevel(NodeStore::Of(graph), call), types};
}

std::pair<Value, std::vector<FeatureType>> AddArrayFiles(const Graph& graph,
                                                         data::ArrayFormat format,
                                                         const Dataset::Paths& files,
                                                         Location location) {
  return AddFiles(graph, Op::kArrayFiles, files, location, [&](Attributes& attributes) {
    attributes.Set(data::kFormatAttr, format);
    return data::RowTypesOfArrays(attributes);
  });
}

}  // namespace

Dataset Dataset::FromSlices(const Graph& graph, const std::vector<Feature>& features,
                            Location location) {
  std::vector<Value> values;
  const std::vector<FeatureType> whole =
      Materialize(NodeStore::Of(graph), features, values, location);
  const Call call = data::TokenCall(Op::kSlices, values, {}, location, [&] {
    data::CheckNames(whole);
    data::CheckSameRows(whole);
  });
  std::vector<FeatureType> rows = whole;
  for (FeatureType& type : rows) type.shape = data::WithoutFirstAxis(type.shape);
  return {data::AddAtTopLevel(NodeStore::Of(graph), call), rows};
}

Dataset Dataset::FromElement(const Graph& graph, const std::vector<Feature>& features,
                             Location location) {
  std::vector<Value> values;
  const std::vector<FeatureType> types =
      Materialize(NodeStore::Of(graph), features, values, location);
  const Call call =
      data::TokenCall(Op::kElement, values, {}, location, [&] { data::CheckNames(types); });
  return {data::AddAtTopLevel(NodeStore::Of(graph), call), types};
}

Dataset Dataset::Range(const Graph& graph, const Operand& count, Location location) {
  NodeStore& store = NodeStore::Of(graph);
  const ContextChange top = AtTopLevel(store);
  std::vector<Value> numbers;
  for (const Operand& number : {Operand(0), count, Operand(1)})
    numbers.push_back(store.Materialize(number, kI64, location));
  const Call call = data::TokenCall(Op::kRange, numbers, {}, location,
                                    [&] { data::CheckNumberInputs(Op::kRange, numbers); });
  return {store.Apply(call).front(), {{"", kI64, {}}}};
}

Dataset Dataset::FromGenerator(const Graph& graph, const std::vector<FeatureType>& types,
                               Generator generator, Location location) {
  const bool is_empty = !generator;
  Attributes attributes = {{data::kTokenAttr, data::TokenFor(std::move(generator))}};
  data::SetTypes(attributes, types);
  const Call call = data::TokenCall(Op::kGenerator, {}, attributes, location, [&] {
    if (is_empty) Fail("invalid-argument", "the generator is an empty function");
    data::CheckDeclared(types);
  });
  return {data::AddAtTopLevel(NodeStore::Of(graph), call), types};
}

Dataset Dataset::FromIdx(const Graph& graph, const Paths& files, Location location) {
  const auto [handle, types] = AddArrayFiles(graph, data::ArrayFormat::kIdx, files, location);
  return {handle, types};
}

Dataset Dataset::FromNpy(const Graph& graph, const Paths& files, Location location) {
  const auto [handle, types] = AddArrayFiles(graph, data::ArrayFormat::kNpy, files, location);
  return {handle, types};
}

Dataset Dataset::FromNpz(const Graph& graph, const std::filesystem::path& file, Location location) {
  const auto [handle, types] = AddArrayFiles(graph, data::ArrayFormat::kNpz, {file}, location);
  return {handle, types};
}

Dataset Dataset::FromCsv(const Graph& graph, const Paths& files, const CsvOptions& options,
                         Location location) {
  const auto [handle, types] =
      AddFiles(graph, Op::kCsv, files, location, [&](Attributes& attributes) {
        return data::DescribeCsv(files.front(), options, attributes);
      });
  return {handle, types};
}

Dataset Dataset::FromImageFolder(const Graph& graph, const std::filesystem::path& folder,
                                 const ImageFolderOptions& options, Location location) {
  const auto [handle, types] =
      AddFiles(graph, Op::kImageFiles, {folder}, location, [&](Attributes& attributes) {
        if (options.shuffle)
          attributes.Set(data::kSeedAttr,
                         Tensor(data::SeedFor(NodeStore::Of(graph), options.seed)));
        return data::DescribeImages(folder, options, attributes);
      });
  return {handle, types};
}

Dataset Dataset::FromTfRecords(const Graph& graph, const Paths& files,
                               const std::vector<ExampleFeature>& features, TfRecordOptions options,
                               Location location) {
  const auto [handle, types] =
      AddFiles(graph, Op::kTfRecords, files, location, [&](Attributes& attributes) {
        if (options.gzipped) attributes.Set(data::kGzippedAttr, true);
        return data::DescribeExamples(features, attributes);
      });
  return {handle, types};
}

}  // namespace sluice
