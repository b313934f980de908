#include "tests/importers/image_files.h"

#include <webp/encode.h>

#include <array>

#include "core/io/input_file.h"
#include "importers/tensorflow/schema.pb.h"
#include "tests/importers/node_text.h"

namespace sluice {

// Most are the constants of a recorded model.
std::vector<std::string> ImageFiles() {
  std::vector<std::string> files = {"P6 # Two pixels.\n2 1\n255\nabcdef"};
  constexpr std::array<uint8_t, 6> kPixels = {'a', 'b', 'c', 'd', 'e', 'f'};
  uint8_t* webp = nullptr;
  const size_t size = WebPEncodeLosslessRGB(kPixels.data(), 2, 1, kPixels.size(), &webp);
  files.emplace_back(webp, webp + size);
  WebPFree(webp);

  tensorflow::schema::GraphDef graph;
  graph.ParseFromString(std::string(FileContents(kRecordedModels / "images.pb").bytes()));
  for (const auto& node : graph.node()) {
    for (const auto& entry : node.attr()) {
      for (const std::string& text : entry.value().tensor().string_val()) files.push_back(text);
    }
  }
  return files;
}

}  // namespace sluice
