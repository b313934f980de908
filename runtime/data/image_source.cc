#include "core/io/checksum.h"
#include "core/io/input_file.h"
#include "ops/data/attributes.h"
#include "ops/data/image_folder.h"
#include "ops/images/decoding.h"
#include "ops/images/scaling.h"
#include "runtime/data/stages.h"

namespace sluice::data {

Stage Images(const Attributes& attributes, Fingerprint& fingerprint) {
  const auto& files = attributes.Get(kFilesAttr);
  const Dims* labels = attributes.Has(kLabelsAttr) ? &attributes.Get(kLabelsAttr) : nullptr;
  const Dims& size = attributes.Get(kImageSizeAttr);
  const int64_t channels = attributes.Get(kChannelsAttr);
  CheckImageLayout(size, channels);
  if (labels != nullptr && labels->size() != files.size())
    Fail("invalid-node", "each image needs a label");

  // Their names stand for the files, which would take too long to read.
  std::vector<uint32_t> names;
  for (const std::filesystem::path file : files)
    names.push_back(Crc32c(std::as_bytes(std::span(file.filename().native()))));
  fingerprint.AddTensors({Tensor::Vector(names)});
  Stage numbers = Range(0, std::ssize(files), 1, kI64);
  if (attributes.Has(kSeedAttr)) {
    fingerprint.AddTensors({attributes.Get(kSeedAttr)});
    numbers = Shuffled(numbers, std::ssize(files), attributes.Get(kSeedAttr).item<uint64_t>(),
                       /*reshuffle=*/true);
  }
  return Mapped(numbers, [&files, labels, size, channels](const Parts& element, uint64_t) {
    const auto number = element[0].ToTensor().item<int64_t>();
    const FileContents contents(files[number]);
    std::vector<Tensor> parts = {WithContext("cannot read `" + files[number] + "`", [&] {
      return DecodeImage(contents.bytes(), {.channels = static_cast<int>(channels)});
    })};
    if (!size.empty()) parts[0] = ScaleImage(parts[0], size[0], size[1]);
    if (labels != nullptr) parts.emplace_back((*labels)[number]);
    return parts;
  });
}

}  // namespace sluice::data
