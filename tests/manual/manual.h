// A test brings in a block of the manual's C++ by defining its macro and including blocks.inc. The
// lines before it give what the page takes for granted, and those after it check what it claims.

#pragma once

#include <gtest/gtest.h>

#include <filesystem>

#include "sluice/sluice.h"
#include "tests/support/checks.h"
#include "tests/support/scratch.h"

// Runs in an empty folder, as the blocks name their files without one.
class Manual : public testing::Test {
 protected:
  Manual() { std::filesystem::current_path(folder.path()); }
  ~Manual() override {
    std::error_code ignored;
    std::filesystem::current_path(root, ignored);
  }

 public:
  const std::filesystem::path root = std::filesystem::current_path();
  const sluice::ScratchFolder folder;
};

// Its body gives a status, as some blocks return early with one.
#define TEST_BLOCKS(name)                                     \
  struct name : Manual {                                      \
    absl::Status Body();                                      \
  };                                                          \
  TEST_F(name, Runs) { EXPECT_EQ(Body(), absl::OkStatus()); } \
  absl::Status name::Body()
