#include "ops/data/image_folder.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "core/limits.h"
#include "ops/data/attributes.h"

namespace sluice {
namespace {

namespace fs = std::filesystem;
using Names = std::vector<std::string>;

// Such as the `._` files that macOS leaves beside each image.
bool IsHidden(const fs::path& path) { return path.filename().string().starts_with('.'); }

bool IsImage(const fs::path& path) {
  constexpr std::array kSuffixes = {".bmp", ".gif", ".jpeg", ".jpg", ".png", ".webp"};
  return std::ranges::count(kSuffixes, absl::AsciiStrToLower(path.extension().string())) > 0;
}

// The images and the subfolders directly in a folder, each by name.
std::pair<Names, Names> ContentsOf(const fs::path& folder) try {
  Names images;
  Names folders;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (IsHidden(entry)) continue;
    if (entry.is_directory()) {
      folders.push_back(entry.path().filename());
    } else if (IsImage(entry)) {
      images.push_back(entry.path());
    }
  }
  std::ranges::sort(images);
  std::ranges::sort(folders);
  return {images, folders};
} catch (const fs::filesystem_error& error) {
  Fail("unreadable-file", "cannot list `%s`: %s", folder.string(), error.code().message());
}

void AddImagesBelow(const fs::path& folder, Names& files) {
  const auto [images, folders] = ContentsOf(folder);
  files.insert(files.end(), images.begin(), images.end());
  for (const std::string& inner : folders) {
    if (!is_symlink(folder / inner)) AddImagesBelow(folder / inner, files);
  }
}

}  // namespace

absl::StatusOr<Names> ImageClasses(const fs::path& folder) {
  return CatchErrors([&] { return ContentsOf(folder).second; });
}

void data::CheckImageLayout(const Dims& size, int64_t channels) {
  if (channels < 1 || channels > 4)
    Fail("invalid-argument", "an image has from 1 to 4 channels, not %d", channels);
  if (size.empty()) return;
  if (size.size() != 2 || std::ranges::min(size) < 1)
    Fail("invalid-argument", "an image's size is a height and a width, not %s", ToString(size));
  limits::kImageBytes.Check(ElementCount(Dims{size[0], size[1], channels}),
                            "an image of that size has");
}

std::vector<FeatureType> data::DescribeImages(const fs::path& folder,
                                              const ImageFolderOptions& options,
                                              Attributes& attributes) {
  CheckImageLayout(options.size, options.channels);
  auto [files, classes] = ContentsOf(folder);
  if (!options.classes.empty()) {
    files.clear();
    classes = options.classes;
  }
  if (!files.empty() && !classes.empty()) {
    throw Error(Diagnostic{.code = "invalid-argument",
                           .message = absl::StrFormat(
                               "`%s` is in no subfolder, so it has no class, unlike those in `%s`",
                               files[0], classes[0]),
                           .help = "move it, or name the `classes` to take only those"});
  }
  Dims labels;
  for (int64_t label = 0; label < std::ssize(classes); ++label) {
    AddImagesBelow(folder / classes[label], files);
    labels.resize(files.size(), label);
  }
  if (files.empty()) Fail("invalid-argument", "`%s` has no JPEG or PNG files", folder.string());
  attributes.Set(kFilesAttr, std::move(files));
  attributes.Set(data::kChannelsAttr, options.channels);
  Shape shape = {Dim(), Dim(), options.channels};
  if (!options.size.empty()) {
    attributes.Set(data::kImageSizeAttr, options.size);
    shape = {options.size[0], options.size[1], options.channels};
  }
  if (labels.empty()) return {{"image", kU8, shape}};
  attributes.Set(data::kLabelsAttr, std::move(labels));
  return {{"image", kU8, shape}, {"label", kI64, {}}};
}

}  // namespace sluice
