// Writes one of the models that `./dev bench` times to a folder:
//
//   model.sluice   the graph, whose signature is one step
//   weights.npz    its variables, in the order of their definition, which the twins rely on
//   feeds.npz      `x` or several batches, and where needed `labels`, `training` and caches
//   settings.json  what the twins cannot tell from the weights' shapes
//   flags.txt      what else the command line needs to run it

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <iostream>
#include <random>

#include "absl/strings/str_format.h"
#include "sluice/sluice.h"

namespace sluice {
namespace {

constexpr int64_t kHeadSize = 32;
constexpr int64_t kClasses = 10;
constexpr double kEpsilon = 1e-5;

struct Model {
  std::string name;
  std::string architecture;
  Dims input;
  int64_t width;       // Of the first stage, of a token or of a direction's state.
  int64_t layers = 0;  // Of an encoder or a decoder.
  std::string optimizer;
  double rate = 0;

  bool trains() const { return !optimizer.empty(); }
};

std::vector<Model> Models() {
  return {
      {"resnet18", "resnet18", {1, 224, 224, 3}, 64},
      {"resnet18_batch32", "resnet18", {32, 224, 224, 3}, 64},
      {"encoder", "encoder", {1, 128, 384}, 384, 6},
      {"encoder_batch16", "encoder", {16, 128, 384}, 384, 6},
      {"bilstm", "bilstm", {4, 128, 16}, 256},
      // The input is one token, and then the length of its caches and the size of its vocabulary.
      {"decoder", "decoder", {1, 512, 32000}, 768, 12},
      {"train_resnet18", "resnet18", {32, 32, 32, 3}, 64, 0, "momentum", 2e-3},
      {"train_encoder", "encoder", {16, 128, 384}, 384, 2, "adam", 1e-4},
      // That of examples/gpt. The input is the largest batch, and then the size of the vocabulary.
      {"train_gpt", "gpt", {16, 128, 256}, 128, 4, "adam", 1e-3},
  };
}

// The same layers, at sizes that run in a moment.
Model Shrunk(Model model) {
  if (model.architecture == "decoder")
    return {model.name, model.architecture, {1, 20, 100}, 192, 2};
  if (model.architecture == "gpt")
    return {model.name, model.architecture, {2, 16, 20}, 64, 1, model.optimizer, model.rate};
  model.input[0] = std::min<int64_t>(model.input[0], 4);
  model.width /= model.architecture == "encoder" ? 6 : 8;
  model.layers = std::min<int64_t>(model.layers, 1);
  if (model.architecture == "resnet18") {
    model.input[1] = model.input[2] = model.trains() ? 16 : 40;
  } else {
    model.input[1] = 12;
  }
  if (model.architecture == "encoder") model.input[2] = model.width;
  return model;
}

// Padded alike on both sides, which the peers' convolutions can do without a copy.
Value ConvolveAndNormalize(Graph& graph, Value x, int64_t filters, int64_t window, int64_t stride) {
  const Scope scope = Scope::Numbered(graph, "unit");
  const Variable kernel =
      graph.Variable("kernel", kF32, {window, window, x.shape()[-1].size(), filters}, HeUniform());
  x = Convolution(x, kernel, {.strides = {stride}, .low = {window / 2}, .high = {window / 2}});
  return BatchNorm(x, {.momentum = 0.9, .epsilon = kEpsilon});
}

// For training it has the stem that is usual for small images, which keeps their size.
Value ResNet18(Graph& graph, Value x, const Model& model) {
  if (model.trains()) {
    x = Relu(ConvolveAndNormalize(graph, x, model.width, 3, 1));
  } else {
    x = Relu(ConvolveAndNormalize(graph, x, model.width, 7, 2));
    x = MaxPool(x, {3, 3}, {.strides = {2}, .low = {1}, .high = {1}});
  }
  for (int block = 0; block < 8; ++block) {
    const int64_t filters = model.width << (block / 2);
    const int64_t stride = filters / x.shape()[-1].size();
    Value y = Relu(ConvolveAndNormalize(graph, x, filters, 3, stride));
    y = ConvolveAndNormalize(graph, y, filters, 3, 1);
    x = Relu(y + (stride == 1 ? x : ConvolveAndNormalize(graph, x, filters, 1, stride)));
  }
  return Dense(GlobalAveragePool(x), model.trains() ? kClasses : 1000);
}

Value Encoder(Value x, const Model& model) {
  for (int64_t layer = 0; layer < model.layers; ++layer) {
    x = LayerNorm(x + MultiHeadAttention(x, x, model.width / kHeadSize, kHeadSize));
    x = LayerNorm(x + Dense(Gelu(Dense(x, 4 * model.width)), model.width));
  }
  return model.trains() ? Dense(Mean(x, 1), kClasses) : x;
}

Value BiLstm(Value x, const Model& model) {
  const Value states = Bidirectional(LSTM, x, model.width).sequence;
  const Value attention = Softmax(SwapAxes(Dense(states, 1), 1, 2));
  return Dense(Flatten(MatMul(attention, states)), kClasses);
}

// A step of a language model, with rotary positions and three query heads for each head of keys.
// Its caches are feeds, as in an exported one. Each loses its oldest entry, so that all steps are
// alike.
class Decoder {
 public:
  static constexpr int64_t kHead = 64;

  Decoder(Graph& graph, const Model& model) : graph_(graph), width_(model.width) {}

  Value Step(Value token, int64_t layers, int64_t words) {
    Value x = Gather(graph_.Variable("words/table", kF32, {words, width_}, HeUniform()), token);
    for (int64_t layer = 0; layer < layers; ++layer) {
      x = x + Project(Attend(Normalize(x)), width_);
      const Value normal = Normalize(x);
      const Value gate = Project(normal, 8 * width_ / 3);
      x = x + Project(gate * Sigmoid(gate) * Project(normal, 8 * width_ / 3), width_);
    }
    return Project(Normalize(x), words);
  }

  int64_t groups() const { return width_ / kHead / 3; }

  std::vector<std::pair<Value, Value>> caches;  // Each one's past and its present.

 private:
  Value Project(Value x, int64_t size) {
    const Scope scope = Scope::Numbered(graph_, "project");
    return MatMul(x, graph_.Variable("kernel", kF32, {x.shape()[-1].size(), size}, HeUniform()));
  }

  Value Normalize(Value x) {
    const Scope scope = Scope::Numbered(graph_, "norm");
    return x / Sqrt(Mean(Square(x), -1, kKeepDims) + kEpsilon) *
           graph_.Variable("scale", kF32, {width_}, HeUniform());
  }

  Value Attend(Value x) {
    const auto heads = [&](int64_t each) {
      return Reshape(Project(x, groups() * each * kHead), {1, groups(), each, kHead});
    };
    const Value query = heads(3);
    const Value key = heads(1);
    const Value value = heads(1);
    const Value past_keys = NewCache();
    const Value past_values = NewCache();
    std::vector<float> rates;
    for (int i = 0; i < kHead; i += 2)
      rates.push_back(std::pow(1e4F, -static_cast<float>(i) / kHead));
    const Value angles =
        Cast(Gather(ShapeOf(caches[0].first), 2), kF32) * graph_.Constant(Tensor::Vector(rates));
    const auto rotated = [&](Value h) {
      const Value a = Slice(h, -1, {.stop = kHead / 2});
      const Value b = Slice(h, -1, {.start = kHead / 2});
      return Concat({(a * Cos(angles)) - (b * Sin(angles)), (b * Cos(angles)) + (a * Sin(angles))},
                    -1);
    };
    const Value keys = Concat({past_keys, rotated(key)}, 2);
    const Value values = Concat({past_values, value}, 2);
    caches.end()[-2].second = Slice(keys, 2, {.start = 1});
    caches.end()[-1].second = Slice(values, 2, {.start = 1});
    const Value scores = MatMul(rotated(query), SwapAxes(keys)) / std::sqrt(kHead);
    return Reshape(MatMul(Softmax(scores), values), {1, width_});
  }

  Value NewCache() {
    const std::string name = "past_" + std::to_string(caches.size());
    return caches
        .emplace_back(graph_.Placeholder(name, kF32, {1, groups(), "past", kHead}), Value())
        .first;
  }

  Graph& graph_;
  int64_t width_;
};

// The loss of predicting each of `tokens` but the first.
Value GptLoss(Graph& graph, Value tokens, const Model& model) {
  const Value ids = Slice(tokens, 1, {.stop = -1});
  const Variable words =
      graph.Variable("words/table", kF32, {model.input[2], model.width}, HeUniform());
  Value x = Gather(words, ids) + Embedding(Positions(ids, 1), model.input[1], model.width);
  for (int64_t layer = 0; layer < model.layers; ++layer) {
    const Value normal = LayerNorm(x);
    x += MultiHeadAttention(normal, normal, model.width / kHeadSize, kHeadSize, {.causal = true});
    x += Dense(TanhGelu(Dense(LayerNorm(x), 4 * model.width)), model.width);
  }
  const Value logits = MatMul(LayerNorm(x), SwapAxes(words));
  return Mean(SoftmaxCrossEntropy(logits, Slice(tokens, 1, {.start = 1})));
}

Value Forward(Graph& graph, Value x, const Model& model) {
  if (model.architecture == "resnet18") return ResNet18(graph, x, model);
  return model.architecture == "encoder" ? Encoder(x, model) : BiLstm(x, model);
}

Tensor Uniform(const Dims& dims, float middle, float reach, std::mt19937& random) {
  Tensor tensor = Tensor::Uninitialized(kF32, dims);
  for (float& element : tensor.mutable_data<float>())
    element = middle + (reach * ((static_cast<float>(random()) * 0x1p-31F) - 1));
  return tensor;
}

// No weight is 0 or 1, so a twin that leaves one out gives another answer.
Tensor FirstValue(const Variable& variable, std::mt19937& random) {
  const Dims dims = variable.shape().sizes();
  if (dims.size() > 1) {
    const int64_t inputs = ElementCount(dims) / dims.back();
    return Uniform(dims, 0, std::sqrt(3.F / inputs), random);
  }
  const bool scales = variable.name().ends_with("scale") || variable.name().ends_with("variance");
  return Uniform(dims, scales ? 1 : 0, 0.1, random);
}

Tensor Labels(const Dims& dims, int64_t classes, std::mt19937& random) {
  Tensor labels = Tensor::Uninitialized(kI64, dims);
  for (int64_t& label : labels.mutable_data<int64_t>()) label = random() % classes;
  return labels;
}

std::string Settings(const Model& model) {
  return absl::StrFormat(R"({"architecture":"%s","layers":%d,"head_size":%d,"epsilon":%g,)"
                         R"("optimizer":"%s","rate":%g})",
                         model.architecture, model.layers, kHeadSize, kEpsilon, model.optimizer,
                         model.rate);
}

absl::Status Write(const Model& model, const std::filesystem::path& folder) {
  std::mt19937 random(model.name.size());
  Graph graph;
  Signature step = {.name = "step"};
  std::vector<NamedTensor> feeds;
  const auto feed = [&](const std::string& name, Value input, const Tensor& tensor) {
    step.inputs.push_back({name, input});
    feeds.push_back({name, tensor});
    return input;
  };

  Value result;
  std::string flags;
  if (model.architecture == "decoder") {
    Decoder decoder(graph, model);
    const Value token = feed("x", graph.Placeholder("x", kI64, {1}), Labels({1}, kClasses, random));
    result = decoder.Step(token, model.layers, model.input[2]);
    for (const auto& [past, present] : decoder.caches) {
      feed(past.name(), past,
           Uniform({1, decoder.groups(), model.input[1], Decoder::kHead}, 0, 1, random));
      step.outputs.push_back({"next_" + past.name(), present});
      absl::StrAppendFormat(&flags, "--carry next_%1$s=%1$s\n", past.name());
    }
  } else if (model.architecture == "gpt") {
    // Batches of several lengths stand in a ring, which each step turns by one.
    constexpr std::array kPercents = {100, 37, 84, 52, 93, 69, 45};
    const auto name_of = [&](size_t i) { return "batch_" + std::to_string(i % kPercents.size()); };
    for (size_t i = 0; i < kPercents.size(); ++i) {
      const Dims dims = {model.input[0], 1 + (model.input[1] * kPercents[i] / 100)};
      const Value batch = feed(
          name_of(i), graph.Placeholder(name_of(i), kI64, {dims[0], "length_" + std::to_string(i)}),
          Labels(dims, model.input[2], random));
      if (i == 0) result = GptLoss(graph, batch, model);
      step.outputs.push_back({"was_" + name_of(i), batch});
      absl::StrAppendFormat(&flags, "--carry was_%s=%s\n", name_of(i + 1), name_of(i));
    }
  } else {
    const Value x = graph.Placeholder("x", kF32, model.input);
    result = Forward(graph, feed("x", x, Uniform(model.input, 0, 1, random)), model);
  }
  std::vector<Variable> variables = graph.Variables();
  // The others are the counters of the initialisers' random numbers.
  std::erase_if(variables, [](const Variable& variable) { return variable.dtype() != kF32; });
  if (model.architecture == "resnet18") feed("training", graph.TrainingPhase(), model.trains());
  if (model.trains() && result.rank() > 0) {
    const int64_t batch = model.input[0];
    const Value labels = feed("labels", graph.Placeholder("labels", kI64, {batch}),
                              Labels({batch}, kClasses, random));
    result = Mean(SoftmaxCrossEntropy(result, labels));
  }
  if (model.trains()) {
    step.targets = {model.optimizer == "adam" ? Adam(model.rate, {.epsilon = 1e-8}).Minimize(result)
                                              : Momentum(model.rate).Minimize(result)};
  }
  step.outputs.push_back({"result", result});

  absl::Status status = graph.status();
  status.Update(graph.AddSignature(step));
  const Session session(graph);
  std::vector<NamedTensor> weights;
  for (const Variable& variable : variables) {
    weights.push_back({variable.name(), FirstValue(variable, random)});
    status.Update(session.Set(variable, weights.back().tensor));
  }
  if (!status.ok()) return status;

  std::error_code reported_by_save;
  std::filesystem::create_directories(folder, reported_by_save);
  status.Update(Save(session, folder / "model.sluice"));
  status.Update(WriteNpz(folder / "weights.npz", weights));
  status.Update(WriteNpz(folder / "feeds.npz", feeds));
  status.Update(WriteFile(folder / "settings.json", Settings(model)));
  status.Update(WriteFile(folder / "flags.txt", flags));
  return status;
}

int Main(std::vector<std::string> arguments) {
  const std::vector<Model> models = Models();
  if (arguments == std::vector<std::string>{"--list"}) {
    for (const Model& model : models) std::cout << model.name << "\n";
    return 0;
  }
  const bool small = std::erase(arguments, "--small") > 0;
  const auto model =
      arguments.size() == 2 ? std::ranges::find(models, arguments[0], &Model::name) : models.end();
  if (model == models.end()) {
    std::cerr << "usage: write_model [--small] MODEL FOLDER\n       write_model --list\n";
    return 2;
  }
  const absl::Status status = Write(small ? Shrunk(*model) : *model, arguments[1]);
  std::cerr << status.message();
  return status.ok() ? 0 : 1;
}

}  // namespace
}  // namespace sluice

int main(int argc, char** argv) { return sluice::Main({argv + 1, argv + argc}); }
