// Restoring from safetensors files that other tools wrote.

#include "core/io/safetensors.h"
#include "sluice/sluice.h"
#include "tests/support/checks.h"
#include "tests/support/scratch.h"

namespace sluice {
namespace {

std::string WithHeader(const std::string& header, const std::string& data) {
  const uint64_t length = header.size();
  return std::string(reinterpret_cast<const char*>(&length), sizeof(length)) + header + data;
}

class ForeignWeightsTest : public testing::Test {
 public:
  void WriteShards(const std::string& second_name) const {
    ASSERT_TRUE(WriteSafetensors(folder / "one.safetensors", {{{"fc/w", Counting({2, 3})}}}).ok());
    ASSERT_TRUE(WriteSafetensors(folder / "two.safetensors", {{{"fc/b", Floats({7, 8})}}}).ok());
    folder.Write(
        "model.safetensors.index.json",
        R"({"metadata": {"total_size": 32}, "weight_map": {"fc/w": "one.safetensors", "fc/b": ")" +
            second_name + R"("}})");
  }

  ScratchFolder folder;
  Graph graph;
  Variable w = graph.Variable("fc/w", Tensor::Zeros(kF32, {2, 3}));
  Variable b = graph.Variable("fc/b", Tensor::Zeros(kF32, {2}));
  Session session{graph};
};

TEST_F(ForeignWeightsTest, AreRenamedCastAndTransposedOnlyWhenAsked) {
  const auto file = folder / "model.safetensors";
  ASSERT_TRUE(
      WriteSafetensors(file, {{{"net.w", Counting({3, 2}, kF16)}, {"net.b", Floats({7, 8})}}})
          .ok());
  RestoreOptions options = {
      .key_of = [](const std::string& name) { return "net." + name.substr(3); }};
  EXPECT_FALSE(RestoreCheckpoint(session, file, options).ok());
  options.cast = true;
  EXPECT_FALSE(RestoreCheckpoint(session, file, options).ok());
  EXPECT_TRUE(Matches(Unwrap(session.Get(b)), Floats({0, 0})));
  options.transposes = {{"fc", {1, 0}}};
  Unwrap(RestoreCheckpoint(session, folder.path(), options));
  EXPECT_TRUE(Matches(Unwrap(session.Get(w)), Floats({2, 3}, {0, 2, 4, 1, 3, 5})));
  EXPECT_TRUE(Matches(Unwrap(session.Get(b)), Floats({7, 8})));
}

TEST_F(ForeignWeightsTest, TheTypesOfUnusedKeysDoNotMatter) {
  const auto file =
      folder.Write("odd.safetensors",
                   WithHeader(R"({"fc/b":{"dtype":"BF16","shape":[2],"data_offsets":[0,4]},)"
                              R"("scales":{"dtype":"F8_E8M0","shape":[2],"data_offsets":[4,6]}})",
                              "\x80\x3f\x40\xc0zz"));
  Unwrap(RestoreCheckpoint(session, file, {.partial = true, .cast = true}));
  EXPECT_TRUE(Matches(Unwrap(session.Get(b)), Floats({1, -3})));
  EXPECT_FALSE(RestoreCheckpoint(session, file,
                                 {.partial = true,
                                  .skip = {"fc/w"},
                                  .key_of = [](const std::string&) { return "scales"; },
                                  .cast = true})
                   .ok());
}

TEST_F(ForeignWeightsTest, ShardsAreFoundByTheirIndex) {
  WriteShards("two.safetensors");
  Unwrap(RestoreCheckpoint(session, folder.path()));
  EXPECT_TRUE(Matches(Unwrap(session.Get(w)), Counting({2, 3})));
  EXPECT_TRUE(Matches(Unwrap(session.Get(b)), Floats({7, 8})));
}

TEST_F(ForeignWeightsTest, AShardThatIsMissingOrElsewhereChangesNothing) {
  for (const std::string& name : {std::string("three.safetensors"),
                                  "../" + folder.path().filename().string() + "/two.safetensors"}) {
    WriteShards(name);
    const absl::Status status = RestoreCheckpoint(session, folder.path()).status();
    EXPECT_NE(status.message().find(name), std::string::npos) << status;
    EXPECT_TRUE(Matches(Unwrap(session.Get(w)), Tensor::Zeros(kF32, {2, 3})));
  }
}

}  // namespace
}  // namespace sluice
