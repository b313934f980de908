// The sources that read one file after another, record by record.

#include "absl/strings/str_join.h"
#include "core/concurrency/interruption.h"
#include "core/io/checksum.h"
#include "core/io/npy.h"
#include "core/io/record_reader.h"
#include "ops/data/attributes.h"
#include "ops/data/csv_table.h"
#include "ops/data/file_sources.h"
#include "runtime/data/stages.h"

namespace sluice::data {
namespace {

using Files = std::vector<std::string>;

class FileCursor : public Cursor {
 public:
  FileCursor(Files files, std::shared_ptr<StreamPrefix> prefix)
      : files_(std::move(files)), prefix_(std::move(prefix)) {}

 protected:
  virtual void Open(const std::string& file) = 0;
  // Goes on to the file's next record, if it has one.
  virtual bool NextRecord() = 0;
  virtual void Convert(Parts& element) = 0;
  // Of that record as it is stored, since one that is skipped need not be fit to convert.
  virtual uint64_t Checksum() const = 0;
  // Of that record, unless the errors say it.
  virtual std::string Place() const { return ""; }
  bool is_at_last_file() const { return file_ + 1 == files_.size(); }

  bool Produce(Parts& element) override { return Read(&element); }
  void Advance(int64_t target) override {
    while (position() < target && Read(nullptr)) {
      set_position(position() + 1);
      Interruption::Check();
    }
  }

 private:
  bool Read(Parts* element) try {
    for (; file_ < files_.size(); ++file_, is_open_ = false) {
      if (!is_open_) Open(files_[file_]);
      is_open_ = true;
      if (!NextRecord()) continue;
      prefix_->NoteRecord(position(), [&] { return Checksum(); });
      if (element != nullptr) Convert(*element);
      return true;
    }
    prefix_->NoteEnd(position());
    return false;
  } catch (const Error& error) {
    Diagnostic diagnostic = error.diagnostics().front();
    if (diagnostic.message.starts_with("cannot read `" + files_[file_])) throw;
    diagnostic.message = absl::StrFormat("cannot read `%s`%s: %s", files_[file_],
                                         is_open_ ? Place() : "", diagnostic.message);
    throw Error(std::move(diagnostic));
  }

  Files files_;
  std::shared_ptr<StreamPrefix> prefix_;
  size_t file_ = 0;
  bool is_open_ = false;
};

class CsvCursor : public FileCursor {
 public:
  CsvCursor(Files files, CsvOptions options, std::shared_ptr<StreamPrefix> prefix)
      : FileCursor(std::move(files), std::move(prefix)), options_(std::move(options)) {}

 protected:
  void Open(const std::string& file) override { table_.emplace(file, options_, is_at_last_file()); }
  bool NextRecord() override { return table_.value().Next(); }

  uint64_t Checksum() const override {
    const CsvRow& row = table_.value().row();
    return Crc32c(absl::StrJoin(std::span(row.fields).first(row.width()), "\n"));
  }

  void Convert(Parts& element) override {
    if (rows_used_ == kRowsPerBlock) AllocateBlocks();
    table_.value().Convert(targets_);
    element.clear();
    for (size_t i = 0; i < blocks_.size(); ++i) {
      element.push_back(blocks_[i].Row(rows_used_));
      targets_[i] += SizeOf(blocks_[i].dtype());
    }
    ++rows_used_;
  }

 private:
  // A tensor for each scalar would cost more than parsing it.
  static constexpr int64_t kRowsPerBlock = 64;

  void AllocateBlocks() {
    blocks_.clear();
    targets_.clear();
    rows_used_ = 0;
    for (const CsvColumn& column : options_.columns) {
      Tensor block = Tensor::Uninitialized(column.dtype, {kRowsPerBlock});
      targets_.push_back(block.mutable_bytes().data());
      blocks_.push_back(Part::FirstRow(std::move(block)));
    }
  }

  CsvOptions options_;
  std::optional<CsvTable> table_;
  std::vector<Part> blocks_;  // One for each column.
  std::vector<std::byte*> targets_;
  int64_t rows_used_ = kRowsPerBlock;
};

Tensor InShape(const Tensor& vector, const ExampleFeature& feature) {
  Dims dims = feature.shape.SizesOr(1);
  const int64_t known = ElementCount(dims);
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (!feature.shape.dims()[axis].is_known()) dims[axis] = known > 0 ? vector.size() / known : 0;
  }
  if (ElementCount(dims) == vector.size()) return vector.Reshaped(std::move(dims));
  Fail("invalid-file", "`%s` has %s, but is read as %s", feature.name,
       CountOf(vector.size(), "element"), ToString(TensorType{feature.dtype, feature.shape}));
}

class ExampleCursor : public FileCursor {
 public:
  ExampleCursor(Files files, std::vector<ExampleFeature> features, bool is_gzipped,
                std::shared_ptr<StreamPrefix> prefix)
      : FileCursor(std::move(files), std::move(prefix)),
        features_(std::move(features)),
        is_gzipped_(is_gzipped) {}

 protected:
  void Open(const std::string& file) override { reader_.emplace(file, is_gzipped_); }
  bool NextRecord() override { return reader_.value().Next(); }
  uint64_t Checksum() const override { return Crc32c(reader_.value().record()); }
  std::string Place() const override { return ": " + reader_.value().place(); }

  void Convert(Parts& element) override {
    element.clear();
    for (const ExampleFeature& feature : features_) {
      if (const std::optional<Tensor> found =
              reader_.value().Feature(feature.name, feature.dtype)) {
        element.push_back(Part::Whole(InShape(*found, feature)));
      } else if (feature.fallback) {
        element.push_back(Part::Whole(*feature.fallback));
      } else {
        Fail("invalid-file", "there is no feature `%s`, and it has no `fallback`", feature.name);
      }
    }
  }

 private:
  std::vector<ExampleFeature> features_;
  bool is_gzipped_;
  std::optional<RecordReader> reader_;
};

// A misspelt name should not wait until the files before it have been read.
Files FilesOf(const Attributes& attributes) {
  const auto& files = attributes.Get(kFilesAttr);
  for (const std::string& file : files)
    WithContext("cannot read `" + file + "`", [&] { return SizeOfFile(file); });
  return files;
}

}  // namespace

Stream CsvRows(const Attributes& attributes) {
  return [files = FilesOf(attributes),
          options = CsvOptionsOf(attributes)](std::shared_ptr<StreamPrefix> prefix) {
    return std::make_unique<CsvCursor>(files, options, std::move(prefix));
  };
}

Stream Examples(const Attributes& attributes) {
  return [files = FilesOf(attributes), features = ExampleFeaturesOf(attributes),
          is_gzipped = attributes.Get(kGzippedAttr)](std::shared_ptr<StreamPrefix> prefix) {
    return std::make_unique<ExampleCursor>(files, features, is_gzipped, std::move(prefix));
  };
}

}  // namespace sluice::data
