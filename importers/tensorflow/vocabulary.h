// The text files that fill lookup tables, with an entry on each line.

#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "core/tensor.h"

namespace sluice::tensorflow {

struct VocabularyFormat {
  static constexpr int64_t kLineNumber = -1;
  static constexpr int64_t kWholeLine = -2;
  struct Column {
    int64_t field;  // Or one of the above.
    DType dtype;
  };

  Column keys;
  Column values;
  char delimiter = '\t';
  int64_t lines = -1;  // How many to read. Negative for all.
  int64_t first_number = 0;
};

struct Vocabulary {
  Tensor keys;
  Tensor values;
};

// Throws `invalid-file`, with the line, and leaves naming the file to the caller.
Vocabulary ParseVocabulary(std::string_view text, const VocabularyFormat& format);

// The file that a model means by `path`. A model that has been moved still has the path of the
// machine that it was made on, so it is the longest end of that path which is a file in the model's
// folder or in `assets` there. Throws rather than give a file outside the folder.
std::filesystem::path FindVocabulary(const std::filesystem::path& model, const std::string& path);

}  // namespace sluice::tensorflow
