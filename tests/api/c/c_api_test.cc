#include "sluice/c_api.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <thread>

#include "sluice/sluice.h"
#include "tests/importers/onnx/model_text.h"
#include "tests/support/checks.h"
#include "tests/support/device.h"
#include "tests/support/scratch.h"

namespace sluice {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

// Empty if there is none.
std::string TextOf(sluice_error* error) {
  std::string text = sluice_error_text(error);
  sluice_error_free(error);
  return text;
}

std::vector<float> FloatsOf(const sluice_tensor* tensor) {
  const auto* first = static_cast<const float*>(sluice_tensor_data(tensor));
  return {first, first + sluice_tensor_size(tensor)};
}

class CApi : public ::testing::Test {
 protected:
  CApi() {
    Graph graph;
    const Value x = graph.Placeholder("x", kF32, {"length"});
    const Variable total = graph.Variable("total", Floats({1, 2}));
    const Value y = (x * Sum(total)).Named("y");
    Concat({x, x * 2}, 0).Named("longer");
    Group({AssignAdd(total, Sum(x) * Floats({1, 1}))}).Named("add");
    graph.Placeholder("spare", kI64, {}).Named("spare");
    graph.set_outputs({y});
    EXPECT_TRUE(Save(graph, folder / "model.sluice").ok());
    EXPECT_EQ(TextOf(sluice_model_load((folder / "model.sluice").c_str(), nullptr, &model)), "");
    const std::string device = "device=" + ToString(DeviceUnderTest());
    const std::array options = {"threads=2", device.c_str(), static_cast<const char*>(nullptr)};
    EXPECT_EQ(TextOf(sluice_session_new(model, options.data(), &session)), "");
  }
  ~CApi() override {
    sluice_model_free(model);
    sluice_session_free(session);
    for (sluice_tensor* tensor : tensors) sluice_tensor_free(tensor);
  }

  sluice_tensor* Wrap(std::span<float> buffer, sluice_memory memory = SLUICE_HOST) {
    const int64_t length = std::ssize(buffer);
    EXPECT_EQ(TextOf(sluice_tensor_wrap(SLUICE_F32, 1, &length, buffer.data(), buffer.size_bytes(),
                                        memory, &tensors.emplace_back())),
              "");
    return tensors.back();
  }

  std::string Run(const sluice_tensor* x, sluice_fetch& fetch, const char* target = nullptr) {
    const sluice_feed feed = {"x", x};
    const bool is_new = fetch.tensor == nullptr;
    std::string error = TextOf(
        sluice_session_run(session, &feed, 1, &fetch, 1, &target, target != nullptr ? 1 : 0, 0));
    if (is_new) tensors.push_back(fetch.tensor);
    return error;
  }

  std::vector<float> Total() {
    EXPECT_EQ(TextOf(sluice_session_get(session, "total", &tensors.emplace_back())), "");
    return FloatsOf(tensors.back());
  }

  ScratchFolder folder;
  sluice_model* model = nullptr;
  sluice_session* session = nullptr;
  std::vector<sluice_tensor*> tensors;
  std::vector<float> x = {1, 2, 3};
};

TEST_F(CApi, AModelListsItsPorts) {
  const sluice_port* ports = nullptr;
  size_t count = 0;
  ASSERT_EQ(TextOf(sluice_model_inputs(model, &ports, &count)), "");
  ASSERT_EQ(count, 2);
  EXPECT_STREQ(ports[0].name, "x");
  EXPECT_STREQ(ports[0].dim_names[0], "length");
  EXPECT_THAT(
      (std::array<int64_t, 4>{ports[0].dtype, ports[0].rank, ports[0].dims[0], ports[0].is_needed}),
      ElementsAre(SLUICE_F32, 1, -1, 1));
  EXPECT_THAT((std::array{ports[1].dtype, ports[1].rank, ports[1].is_needed}),
              ElementsAre(SLUICE_I64, 0, 0));
  ASSERT_EQ(TextOf(sluice_model_outputs(model, &ports, &count)), "");
  EXPECT_STREQ(ports[count - 1].name, "y");
  ASSERT_EQ(TextOf(sluice_model_variables(model, &ports, &count)), "");
  EXPECT_EQ(ports[count - 1].dims[0], 2);
  EXPECT_EQ(sluice_c_api_version(), SLUICE_C_API_VERSION);
}

TEST_F(CApi, AResultOutlivesItsSessionAndASessionItsModel) {
  sluice_model_free(std::exchange(model, nullptr));
  sluice_fetch fetch = {"y"};
  ASSERT_EQ(Run(Wrap(x), fetch), "");
  sluice_session_free(std::exchange(session, nullptr));
  EXPECT_THAT(FloatsOf(fetch.tensor), ElementsAre(3, 6, 9));
}

TEST_F(CApi, AResultIsWrittenToTheCallersBufferEvenIfThatIsFed) {
  std::vector<float> y(3);
  sluice_fetch fetch = {"y", Wrap(y)};
  ASSERT_EQ(Run(Wrap(x), fetch), "");
  EXPECT_THAT(y, ElementsAre(3, 6, 9));
  ASSERT_EQ(Run(fetch.tensor, fetch), "");
  EXPECT_THAT(y, ElementsAre(9, 18, 27));
}

TEST_F(CApi, ABufferThatDoesNotFitFailsTheRunBeforeItsEffects) {
  std::vector<float> y(2);
  sluice_fetch fetch = {"y", Wrap(y)};
  EXPECT_THAT(
      Run(Wrap(x), fetch, "add"),
      AllOf(HasSubstr("bad-buffer"), HasSubstr("`y` is f32[3], but its buffer is for f32[2]")));
  EXPECT_THAT(Total(), ElementsAre(1, 2));
}

TEST_F(CApi, NothingThatIsKeptRefersToTheCallersBuffer) {
  std::vector<float> weights = {10, 20};
  ASSERT_EQ(TextOf(sluice_session_set(session, "total", Wrap(weights))), "");
  sluice_fetch fetch = {"x"};
  ASSERT_EQ(Run(Wrap(x), fetch, "add"), "");
  EXPECT_THAT(weights, ElementsAre(10, 20));
  weights[0] = x[0] = -1;
  EXPECT_THAT(FloatsOf(fetch.tensor), ElementsAre(1, 2, 3));
  EXPECT_THAT(Total(), ElementsAre(16, 26));
}

TEST_F(CApi, AResultCanStayOnTheDeviceAndBeFedBack) {
  const bool is_on_gpu = DeviceUnderTest() == Device::kCuda;
  sluice_fetch cache = {"longer", nullptr, SLUICE_GPU};
  ASSERT_EQ(Run(Wrap(std::span(x).first(2)), cache), "");
  ASSERT_EQ(Run(cache.tensor, cache), "");
  ASSERT_EQ(sluice_tensor_memory(cache.tensor), is_on_gpu ? SLUICE_GPU : SLUICE_HOST);
  auto* address = static_cast<float*>(const_cast<void*>(sluice_tensor_data(cache.tensor)));
  sluice_fetch fetch = {"y"};
  ASSERT_EQ(Run(Wrap({address, 8}, sluice_tensor_memory(cache.tensor)), fetch), "");
  EXPECT_THAT(FloatsOf(fetch.tensor), ElementsAre(3, 6, 6, 12, 6, 12, 12, 24));
  EXPECT_THAT(Run(Wrap(x, SLUICE_GPU), fetch), HasSubstr("GPU's memory"));
}

TEST_F(CApi, ThreadsShareASessionAndAFeed) {
  const sluice_feed feed = {"x", Wrap(x)};
  std::array<std::jthread, 4> threads;
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      sluice_fetch fetch = {"y"};
      for (int run = 0; run < 20; ++run)
        EXPECT_EQ(TextOf(sluice_session_run(session, &feed, 1, &fetch, 1, nullptr, 0, INT64_MAX)),
                  "");
      EXPECT_THAT(FloatsOf(fetch.tensor), ElementsAre(3, 6, 9));
      sluice_tensor_free(fetch.tensor);
    });
  }
}

TEST_F(CApi, AnErrorHasACodeTextAndJson) {
  sluice_fetch fetch = {"y"};
  sluice_error* error = sluice_session_run(session, nullptr, 0, &fetch, 1, nullptr, 0, 0);
  EXPECT_STREQ(sluice_error_code(error), "missing-feed");
  EXPECT_THAT(sluice_error_json(error), HasSubstr(R"("code":"missing-feed")"));
  EXPECT_THAT(TextOf(error), AllOf(HasSubstr("`x`: f32[length]"), HasSubstr("c_api_test.cc:")));
  EXPECT_EQ(fetch.tensor, nullptr);
}

TEST_F(CApi, BadArgumentsAreNamed) {
  sluice_tensor* tensor = nullptr;
  const auto wrap = [&](sluice_dtype dtype, const Dims& dims, void* data,
                        sluice_memory memory = 0) {
    return TextOf(
        sluice_tensor_wrap(dtype, std::ssize(dims), dims.data(), data, 8, memory, &tensor));
  };
  EXPECT_THAT(wrap(99, {2}, x.data()), HasSubstr("`dtype`"));
  EXPECT_THAT(wrap(SLUICE_STRING, {2}, x.data()), HasSubstr("`dtype`"));
  EXPECT_THAT(wrap(SLUICE_F32, {-2}, x.data()), HasSubstr("`dims`"));
  EXPECT_THAT(wrap(SLUICE_F32, Dims(33, 1), x.data()), HasSubstr("`rank`"));
  EXPECT_THAT(wrap(SLUICE_F32, {3}, x.data()), HasSubstr("`bytes` is 8, and f32[3] takes 12"));
  EXPECT_THAT(wrap(SLUICE_F32, {2}, nullptr), HasSubstr("`data` is NULL"));
  EXPECT_THAT(wrap(SLUICE_F32, {2}, reinterpret_cast<char*>(x.data()) + 1), HasSubstr("aligned"));
  EXPECT_THAT(wrap(SLUICE_F32, {2}, x.data(), 7), HasSubstr("`memory`"));
  EXPECT_NE(wrap(SLUICE_F32, {INT64_MAX, INT64_MAX}, x.data()), "");
  EXPECT_EQ(tensor, nullptr);

  sluice_fetch fetch = {"y"};
  EXPECT_THAT(Run(nullptr, fetch), HasSubstr("`feeds[0].tensor` is NULL"));
  fetch.name = nullptr;
  EXPECT_THAT(Run(Wrap(x), fetch), HasSubstr("`fetches[0].name` is NULL"));
  EXPECT_THAT(TextOf(sluice_session_run(session, nullptr, 1, nullptr, 0, nullptr, 0, 0)),
              HasSubstr("`feeds` is NULL"));
  EXPECT_THAT(TextOf(sluice_session_get(nullptr, "total", &tensor)),
              HasSubstr("`session` is NULL"));
  EXPECT_THAT(TextOf(sluice_model_load("model", nullptr, nullptr)), HasSubstr("`model` is NULL"));
  EXPECT_EQ(sluice_tensor_data(nullptr), nullptr);

  sluice_session* other = nullptr;
  for (const auto& [option, complaint] : {std::pair("thread=2", "the keys are allow, bf16"),
                                          {"threads=-1", "`threads` cannot be `-1`"},
                                          {"device=tpu", "`device` cannot be `tpu`"},
                                          {"deny=nothing", "`deny` cannot be"},
                                          {"tf32", "`tf32` cannot be"}}) {
    const std::array<const char*, 2> options = {option};
    EXPECT_THAT(TextOf(sluice_session_new(model, options.data(), &other)), HasSubstr(complaint));
  }
}

TEST_F(CApi, AModelLoadsFromMemoryAndThenHasNoFolder) {
  const auto reopen = [&](std::string bytes) {
    sluice_model_free(model);
    sluice_session_free(std::exchange(session, nullptr));
    const std::string error =
        TextOf(sluice_model_load_bytes(bytes.data(), bytes.size(), nullptr, &model));
    std::ranges::fill(bytes, '\0');
    return error.empty() ? TextOf(sluice_session_new(model, nullptr, &session)) : error;
  };
  sluice_fetch fetch = {"y"};
  ASSERT_EQ(reopen(folder.Read("model.sluice")), "");
  ASSERT_EQ(Run(Wrap(x), fetch), "");
  EXPECT_THAT(FloatsOf(fetch.tensor), ElementsAre(3, 6, 9));
  ASSERT_EQ(reopen(OnnxFromSyntax("g (float[n] x) => (float[n] y) { y = Neg (x) }")), "");
  ASSERT_EQ(Run(Wrap(x), fetch), "");
  EXPECT_THAT(FloatsOf(fetch.tensor), ElementsAre(-1, -2, -3));
  EXPECT_THAT(reopen(folder.Read("model.sluice").substr(0, 100)), HasSubstr("cut short"));

  folder.Write("weights", "1234");
  const std::filesystem::path before = std::filesystem::current_path();
  std::filesystem::current_path(folder.path());
  const std::string error = reopen(OnnxFromProtobufText(R"(
      ir_version: 8 opset_import { version: 18 }
      graph { output { name: "y" } initializer { name: "y" data_type: 1 data_location: EXTERNAL
                                                 external_data { key: "location" value: "weights" } } })"));
  std::filesystem::current_path(before);
  EXPECT_THAT(error, HasSubstr("outside-folder"));
}

TEST_F(CApi, StringsKeepEveryByte) {
  const std::array texts = {"a\0b", ""};
  const std::array<size_t, 2> lengths = {3, 0};
  const int64_t count = 2;
  ASSERT_EQ(TextOf(sluice_tensor_of_strings(1, &count, texts.data(), lengths.data(), 2,
                                            &tensors.emplace_back())),
            "");
  size_t length = 0;
  const char* first = sluice_tensor_string(tensors[0], 0, &length);
  EXPECT_EQ(std::string(first, length), std::string("a\0b", 3));
  EXPECT_NE(sluice_tensor_string(tensors[0], 1, nullptr), nullptr);
  EXPECT_EQ(sluice_tensor_string(tensors[0], 2, &length), nullptr);
  EXPECT_EQ(sluice_tensor_data(tensors[0]), nullptr);
}

}  // namespace
}  // namespace sluice
