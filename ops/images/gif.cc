#include <gif_lib.h>

#include <algorithm>
#include <array>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "ops/images/formats.h"

namespace sluice::images {
namespace {

int Read(GifFileType* gif, GifByteType* bytes, int wanted) {
  auto& rest = *static_cast<std::string_view*>(gif->UserData);
  const std::string_view taken = rest.substr(0, wanted);
  std::ranges::copy(taken, bytes);
  rest.remove_prefix(taken.size());
  return static_cast<int>(taken.size());
}

// In the order in which they are stored.
std::vector<int> RowsOf(const GifImageDesc& frame) {
  using Passes = std::vector<std::pair<int, int>>;
  std::vector<int> rows;
  for (const auto& [first, step] :
       frame.Interlace ? Passes{{0, 8}, {4, 8}, {2, 4}, {1, 2}} : Passes{{0, 1}}) {
    for (int row = first; row < frame.Height; row += step) rows.push_back(row);
  }
  return rows;
}

// Each frame is painted over the one before, and the first over black.
class Animation {
 public:
  explicit Animation(GifFileType& gif) : gif_(gif) {}

  Tensor Decode(bool only_first) && {
    for (GifRecordType type = UNDEFINED_RECORD_TYPE;
         type != TERMINATE_RECORD_TYPE && (!only_first || frames_ == 0);) {
      Check(DGifGetRecordType(&gif_, &type));
      if (type == EXTENSION_RECORD_TYPE) ReadExtension();
      if (type == IMAGE_DESC_RECORD_TYPE) ReadFrame();
    }
    if (frames_ == 0) FailAsDamaged("GIF", -1, "it has no frame");
    return Tensor::Of({frames_, gif_.SHeight, gif_.SWidth, 3}, pixels_);
  }

 private:
  void Check(int outcome, int row = -1) const {
    if (outcome != GIF_OK) Refuse(row, GifErrorString(gif_.Error));
  }
  [[noreturn]] void Refuse(int row, const char* reason) const {
    FailAsDamaged(absl::StrCat("GIF's frame ", frames_), row,
                  reason != nullptr ? reason : "it is cut short");
  }

  void ReadExtension() {
    int code = 0;
    GifByteType* block = nullptr;
    Check(DGifGetExtension(&gif_, &code, &block));
    GraphicsControlBlock control;
    if (code == GRAPHICS_EXT_FUNC_CODE && block != nullptr &&
        DGifExtensionToGCB(block[0], block + 1, &control) == GIF_OK)
      clear_colour_ = control.TransparentColor;
    while (block != nullptr) Check(DGifGetExtensionNext(&gif_, &block));
  }

  void ReadFrame() {
    Check(DGifGetImageHeader(&gif_));
    const GifImageDesc& frame = gif_.Image;
    const ColorMapObject* palette = frame.ColorMap != nullptr ? frame.ColorMap : gif_.SColorMap;
    if (palette == nullptr) Refuse(-1, "it has no palette");
    if (frame.Width == 0 || frame.Height == 0 || frame.Left + frame.Width > gif_.SWidth ||
        frame.Top + frame.Height > gif_.SHeight)
      Refuse(-1, "it does not lie within the image");
    CheckSize(kU8, {frames_ + 1, gif_.SHeight, gif_.SWidth, 3});
    const int64_t size = int64_t{3} * gif_.SHeight * gif_.SWidth;
    pixels_.resize(pixels_.size() + size);
    const auto canvas = pixels_.end() - size;
    if (frames_ > 0) std::copy(canvas - size, canvas, canvas);
    std::vector<GifPixelType> line(frame.Width);
    for (const int row : RowsOf(frame)) {
      Check(DGifGetLine(&gif_, line.data(), frame.Width), row);
      auto pixel = canvas + (3 * ((int64_t{frame.Top + row} * gif_.SWidth) + frame.Left));
      for (const int index : line) {
        if (index >= palette->ColorCount && index != clear_colour_)
          Refuse(row, "a colour is not in its palette");
        if (index != clear_colour_) {
          const auto [red, green, blue] = palette->Colors[index];
          std::ranges::copy(std::array{red, green, blue}, pixel);
        }
        pixel += 3;
      }
    }
    ++frames_;
    clear_colour_ = NO_TRANSPARENT_COLOR;
  }

  GifFileType& gif_;
  std::vector<uint8_t> pixels_;
  int64_t frames_ = 0;
  int clear_colour_ = NO_TRANSPARENT_COLOR;  // Of the next frame.
};

}  // namespace

Tensor DecodeGif(std::string_view file, bool only_first) {
  int error = 0;
  GifFileType* gif = DGifOpen(&file, Read, &error);
  if (gif == nullptr) FailAsDamaged("GIF", -1, "its header cannot be read");
  const absl::Cleanup close = [&] { DGifCloseFile(gif, &error); };
  return Animation(*gif).Decode(only_first);
}

}  // namespace sluice::images
