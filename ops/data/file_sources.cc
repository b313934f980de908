#include "ops/data/file_sources.h"

#include "core/io/idx.h"
#include "ops/data/csv_layout.h"
#include "ops/data/recording.h"

namespace sluice::data {
namespace {

void CheckColumn(const CsvColumn& column) {
  if (column.dtype == kC64 || column.dtype == DType::kUnknown)
    Fail("type-mismatch", "the column `%s` cannot be of %s", column.name, ToString(column.dtype));
  const auto holds = [&](double number) {
    return IsFloat(column.dtype) ||
           Tensor(number).Cast(column.dtype).Cast(kF64).item<double>() == number;
  };
  if (column.fallback && !holds(*column.fallback)) {
    Fail("type-mismatch", "the column `%s` is of %s, which cannot hold its fallback %g",
         column.name, ToString(column.dtype), *column.fallback);
  }
  if (!column.categories.empty() && !holds(static_cast<double>(column.categories.size() - 1))) {
    Fail("type-mismatch", "the column `%s` is of %s, which cannot number %d categories",
         column.name, ToString(column.dtype), column.categories.size());
  }
}

void CheckDecimalMark(const CsvOptions& options) {
  if (const char mark = options.decimal_mark.value_or('.'); mark != '.' && mark != ',')
    Fail("invalid-argument", "the decimal mark must be '.' or ','");
}

void CheckFeature(const ExampleFeature& feature) {
  const auto& [name, dtype, shape, fallback] = feature;
  if (!shape.has_rank() || std::ranges::count(shape.dims(), false, &Dim::is_known) > 1)
    Fail("invalid-argument", "at most one size of the feature `%s` may be unknown", name);
  if (!fallback || (fallback->dtype() == dtype && shape.Admits(fallback->dims()))) return;
  Fail(fallback->dtype() == dtype ? "shape-mismatch" : "type-mismatch",
       "the feature `%s` is %s, but its fallback is %s", name, ToString(TensorType{dtype, shape}),
       ToString(fallback->type()));
}

}  // namespace

std::vector<NamedTensor> ReadArrays(const Attributes& attributes) {
  const ArrayFormat format = attributes.Get(kFormatAttr);
  std::vector<NamedTensor> arrays;
  for (const std::string& file : attributes.Get(kFilesAttr)) {
    if (format == ArrayFormat::kNpz) return Require(ReadNpz(file));
    arrays.push_back({"", Require(format == ArrayFormat::kIdx ? ReadIdx(file) : ReadNpy(file))});
  }
  return arrays;
}

std::vector<FeatureType> RowTypesOfArrays(const Attributes& attributes) {
  const auto& files = attributes.Get(kFilesAttr);
  std::vector<FeatureType> types;
  if (attributes.Get(kFormatAttr) == ArrayFormat::kIdx) {
    for (const std::string& file : files) {
      const TensorType type = Require(ReadIdxType(file));
      types.push_back({"", type.dtype, type.shape});
    }
  } else {
    for (const auto& [name, array] : ReadArrays(attributes))
      types.push_back({name, array.dtype(), array.dims()});
  }
  std::vector<FeatureType> named = types;
  for (size_t i = 0; i < types.size(); ++i) {
    if (types[i].name.empty() && i < files.size()) named[i].name = files[i];
    types[i].shape = WithoutFirstAxis(types[i].shape);
  }
  CheckSameRows(named);
  return types;
}

std::vector<FeatureType> DescribeCsv(const std::filesystem::path& first_file, CsvOptions options,
                                     Attributes& attributes) {
  if (const char delimiter = options.delimiter.value_or(',');
      delimiter == '"' || delimiter == '\n' || delimiter == '\r')
    Fail("invalid-argument", "a quote or a line's end cannot be the delimiter");
  CheckDecimalMark(options);
  if (options.columns.empty()) options = WithColumnsOf(first_file, std::move(options));
  if (options.delimiter) attributes.Set(kDelimiterAttr, int64_t{*options.delimiter});
  if (options.has_header) attributes.Set(kHasHeaderAttr, *options.has_header);
  if (options.decimal_mark) attributes.Set(kDecimalMarkAttr, int64_t{*options.decimal_mark});
  if (options.skip_empty_rows) attributes.Set(kSkipEmptyRowsAttr, *options.skip_empty_rows);
  std::vector<FeatureType> types;
  for (const CsvColumn& column : options.columns) {
    CheckColumn(column);
    if (column.fallback) attributes.Set(kColumnFallbackAttr, *column.fallback, types.size());
    if (!column.categories.empty())
      attributes.Set(kCategoriesAttr, column.categories, types.size());
    types.push_back({column.name, column.dtype, {}});
  }
  return types;
}

CsvOptions CsvOptionsOf(const Attributes& attributes) {
  CsvOptions options;
  if (attributes.Has(kDelimiterAttr))
    options.delimiter = static_cast<char>(attributes.Get(kDelimiterAttr));
  if (attributes.Has(kHasHeaderAttr)) options.has_header = attributes.Get(kHasHeaderAttr);
  if (attributes.Has(kDecimalMarkAttr))
    options.decimal_mark = static_cast<char>(attributes.Get(kDecimalMarkAttr));
  CheckDecimalMark(options);
  if (attributes.Has(kSkipEmptyRowsAttr))
    options.skip_empty_rows = attributes.Get(kSkipEmptyRowsAttr);
  for (const FeatureType& type : TypesOf(attributes)) {
    const size_t i = options.columns.size();
    CsvColumn& column = options.columns.emplace_back(CsvColumn{type.name, type.dtype});
    if (attributes.Has(kColumnFallbackAttr, i))
      column.fallback = attributes.Get(kColumnFallbackAttr, i);
    column.categories = attributes.Get(kCategoriesAttr, i);
    CheckColumn(column);
  }
  return options;
}

std::vector<FeatureType> DescribeExamples(const std::vector<ExampleFeature>& features,
                                          Attributes& attributes) {
  std::vector<FeatureType> types;
  for (const ExampleFeature& feature : features) {
    CheckFeature(feature);
    if (feature.fallback) attributes.Set(kFeatureFallbackAttr, *feature.fallback, types.size());
    types.push_back({feature.name, feature.dtype, feature.shape});
  }
  return types;
}

std::vector<ExampleFeature> ExampleFeaturesOf(const Attributes& attributes) {
  std::vector<ExampleFeature> features;
  for (const auto& [name, dtype, shape] : TypesOf(attributes)) {
    const size_t i = features.size();
    ExampleFeature& feature = features.emplace_back(ExampleFeature{name, dtype, shape});
    if (attributes.Has(kFeatureFallbackAttr, i))
      feature.fallback = attributes.Get(kFeatureFallbackAttr, i);
    CheckFeature(feature);
  }
  return features;
}

}  // namespace sluice::data
