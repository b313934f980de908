// A GPT, laid out as GPT-2 is.
//
//   gpt --text FILE [--model-dir DIR] [--steps N] [--prompt TEXT] [--quick]
//
// trains a small one on the bytes of a file, goes on from the folder's last checkpoint if it has
// one, and writes a sample.
//
//   gpt --weights DIR [--ids '464 2068'] [--logits FILE.npy]
//
// loads distilbert/distilgpt2 from the folder of its safetensors, and continues the token ids.

#include <algorithm>
#include <fstream>
#include <iostream>
#include <iterator>
#include <map>
#include <random>
#include <regex>
#include <set>
#include <sstream>

#include "sluice/sluice.h"

namespace {

using namespace sluice;  // NOLINT(google-build-using-namespace)
using Tokens = std::vector<int64_t>;
using Flags = std::map<std::string, std::string>;

struct Config {
  int64_t vocabulary, context, width, heads, layers;
};
constexpr Config kSmall = {256, 128, 128, 4, 4};
constexpr Config kQuick = {256, 48, 32, 2, 1};
constexpr Config kDistilGpt2 = {50257, 1024, 768, 12, 6};
constexpr int64_t kPadding = -1;  // A target that the loss leaves out.

[[noreturn]] void Quit(absl::string_view message) {
  std::cerr << message << "\n";
  std::exit(1);
}

template <typename T>
T Must(absl::StatusOr<T> result) {
  if (!result.ok()) Quit(result.status().message());
  return *std::move(result);
}

Value Linear(Value x, int64_t units, const std::string& name) {
  return Dense(x, units, {.kernel = NormalInitializer(0.02), .name = name});
}

Value SelfAttention(Value x, const Config& config, KeyValueCache* cache) {
  const Scope scope(x, "attn");
  std::vector<Value> qkv = Split(Linear(x, 3 * config.width, "c_attn"), -1, 3);
  for (Value& part : qkv) {
    part = Reshape(part,
                   {SizeAlong(x, 0), SizeAlong(x, 1), config.heads, config.width / config.heads});
    part = SwapAxes(part, 1, 2);
  }
  const Value heads = Attention(qkv[0], qkv[1], qkv[2], {.causal = true, .cache = cache});
  return Linear(Reshape(SwapAxes(heads, 1, 2), {SizeAlong(x, 0), SizeAlong(x, 1), config.width}),
                config.width, "c_proj");
}

// From ids[batch, time] to the logits of each next token. With a cache, `ids` are only the new
// ones.
Value Logits(Value ids, const Config& config, KeyValueCache* cache) {
  Graph graph = Graph::Of(ids);
  const Variable words = graph.Variable("wte/weight", kF32, {config.vocabulary, config.width},
                                        NormalInitializer(0.02));
  const Value positions = cache != nullptr ? cache->Advance(ids) : Positions(ids, 1);
  Value x =
      Gather(words, ids) + Embedding(positions, config.context, config.width, {.name = "wpe"});
  for (int64_t layer = 0; layer < config.layers; ++layer) {
    const Scope scope(graph, "h/" + std::to_string(layer));
    x += SelfAttention(LayerNorm(x, {.name = "ln_1"}), config, cache);
    const Value hidden = Linear(LayerNorm(x, {.name = "ln_2"}), 4 * config.width, "mlp/c_fc");
    x += Linear(TanhGelu(hidden), config.width, "mlp/c_proj");
  }
  return MatMul(LayerNorm(x, {.name = "ln_f"}), SwapAxes(words));
}

struct Gpt {
  explicit Gpt(const Config& config) : config(config), cache(graph, /*batch=*/1, config.context) {
    logits = Forward(ids, &cache);
    next = SampleCategorical(Gather(logits, SizeAlong(ids, 1) - 1, {.axis = 1}),
                             {.temperature = 0.8, .top_k = 40, .top_p = 0.95});
    reset = cache.Reset();
  }

  Value Forward(Value tokens, KeyValueCache* with_cache) const {
    const Scope scope(graph, "transformer", kShareVariables);
    return Logits(tokens, config, with_cache);
  }

  Feed FeedOf(const Tokens& tokens) const {
    return {ids, Tensor::Vector(tokens).Reshaped({1, std::ssize(tokens)})};
  }

  // The prompt goes through the model once, and then each new token does.
  Tokens Sample(const Tokens& prompt, int64_t length) const {
    Must(session.Run({}, {}, {reset}));
    Tokens tokens = prompt;
    for (Tokens unseen = prompt; std::ssize(tokens) < length; tokens.push_back(unseen[0]))
      unseen = {Must(session.Run({FeedOf(unseen)}, {next}))[0].item<int64_t>()};
    return tokens;
  }

  Config config;
  Graph graph;
  KeyValueCache cache;
  Session session{graph};
  Value ids = graph.Placeholder("ids", kI64, {1, "steps"});
  Value logits;
  Value next;
  Effect reset;
};

Tokens BytesOf(std::istream&& text) {
  Tokens tokens;
  for (char byte = 0; text.get(byte);) tokens.push_back(static_cast<unsigned char>(byte));
  return tokens;
}

// Stretches of any length up to the context, and their successors, in batches of similar lengths.
Dataset Passages(const Graph& graph, const Tokens& text, int64_t context) {
  const auto passage = [&text, context](int64_t index) {
    std::mt19937_64 random(index);
    const int64_t longest = std::min(context, std::ssize(text) - 1);
    const int64_t length = std::uniform_int_distribution(1 + (longest / 4), longest)(random);
    const auto start = text.begin() + (random() % (text.size() - length));
    return std::vector{Tensor::Vector(Tokens(start, start + length)),
                       Tensor::Vector(Tokens(start + 1, start + length + 1))};
  };
  return Dataset::FromGenerator(graph, {{"ids", kI64, {"time"}}, {"targets", kI64, {"time"}}},
                                passage)
      .BucketByLength({context / 2, context * 3 / 4}, 16, {.padding = {.fills = {0, kPadding}}})
      .Prefetch();
}

void TrainAndSample(Flags& flags) {
  const Tokens text = BytesOf(std::ifstream(flags["--text"], std::ios::binary));
  if (text.size() < 2) Quit("--text must name a file with some text in it");
  const bool quick = flags.contains("--quick");
  flags.try_emplace("--steps", quick ? "400" : "2000");
  const int64_t steps = std::strtol(flags["--steps"].c_str(), nullptr, 10);
  if (steps < 1) Quit("--steps takes a number above zero");

  const Gpt gpt(quick ? kQuick : kSmall);
  const auto [ids, targets] =
      Iterator(Passages(gpt.graph, text, gpt.config.context)).Next().Unpack<2>();
  const Value loss =
      MeanSoftmaxCrossEntropy(gpt.Forward(ids, nullptr), targets, {.ignored_label = kPadding});
  std::vector<Variable> vectors = gpt.graph.TrainableVariables();
  std::erase_if(vectors, [](const Variable& variable) { return variable.shape().rank() > 1; });
  const Effect train =
      AdamW(CosineDecay(3e-3, steps, {.warmup_steps = 20, .final_rate = 3e-4}), 0.1)
          .Minimize(loss, {.clip_norm = 1,
                           .accumulate = 2,
                           .groups = {{.variables = vectors, .weight_decay = 0}}});

  const CheckpointFolder checkpoints(flags.contains("--model-dir") ? flags["--model-dir"] : "gpt");
  if (!checkpoints.empty()) Must(RestoreCheckpoint(gpt.session, checkpoints.path()));
  const auto step = [&] { return Must(gpt.session.Get(GlobalStep(gpt.graph))).item<int64_t>(); };
  std::cout << CountParameters(gpt.graph).trainable << " parameters, from step " << step() << "\n";
  while (step() < steps) {
    const int64_t stop = std::min(steps, step() + 100);
    double sum = 0;
    int runs = 0;
    for (; step() < stop; ++runs)
      sum += Must(gpt.session.Run({}, {loss}, {train}))[0].item<float>();
    Must(checkpoints.Save(gpt.session));
    std::cout << "step " << stop << ": loss " << sum / runs << "\n" << std::flush;
  }

  Tokens prompt = BytesOf(std::istringstream(flags["--prompt"]));
  if (prompt.empty()) prompt = {text[0]};
  for (const int64_t byte : gpt.Sample(prompt, gpt.config.context))
    std::cout << static_cast<char>(byte);
  std::cout << "\n";
}

// "transformer/h/0/ln_1/scale" is stored as "transformer.h.0.ln_1.weight".
std::string HuggingFaceKey(const std::string& variable) {
  std::string key = std::regex_replace(variable, std::regex("(kernel|scale|table)$"), "weight");
  std::ranges::replace(key, '/', '.');
  return std::regex_replace(key, std::regex("offset$"), "bias");
}

void ContinueWithGpt2(Flags& flags) {
  const Gpt gpt(kDistilGpt2);
  Must(
      RestoreCheckpoint(gpt.session, flags["--weights"], {.key_of = HuggingFaceKey, .cast = true}));
  // "The quick brown fox", in GPT-2's vocabulary.
  std::istringstream ids(flags.contains("--ids") ? flags["--ids"] : "464 2068 7586 21831");
  const Tokens prompt(std::istream_iterator<int64_t>{ids}, {});
  if (prompt.empty() || !ids.eof()) Quit("--ids takes numbers with spaces between them");
  if (flags.contains("--logits")) {
    const Tensor logits = Must(gpt.session.Run({gpt.FeedOf(prompt)}, {gpt.logits}))[0];
    if (const absl::Status written = WriteNpy(flags["--logits"], logits); !written.ok())
      Quit(written.message());
  }
  for (const int64_t id : gpt.Sample(prompt, std::ssize(prompt) + 20)) std::cout << id << " ";
  std::cout << "\n";
}

}  // namespace

int main(int argc, char** argv) {
  const std::set<std::string> takes_value = {"--text",    "--model-dir", "--steps", "--prompt",
                                             "--weights", "--ids",       "--logits"};
  Flags flags;
  for (int i = 1; i < argc; ++i) {
    const std::string flag = argv[i];
    if (flag != "--quick" && (!takes_value.contains(flag) || ++i == argc))
      Quit("cannot use `" + flag + "`; the top of gpt.cc lists the flags");
    flags[flag] = argv[i];
  }
  flags.contains("--weights") ? ContinueWithGpt2(flags) : TrainAndSample(flags);
}
