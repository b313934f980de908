"""Continues a prompt with a language model's ONNX file, a greedy token at a time.

    pip install tokenizers
    python3 examples/chat.py model.onnx tokenizer.json "The capital of France is"

The model is one that Optimum or onnxruntime-genai's builder wrote, such as SmolLM2-135M-Instruct in
f32 or in int4: it takes `past_key_values.N.key`, and gives `present.N.key`.
"""

import argparse
from collections.abc import Iterator
from typing import Any

import numpy as np
import sluice
from tokenizers import Tokenizer, decoders


def continuation(model: Any, prompt: list[int], head_size: int) -> Iterator[int]:
    inputs = {each.name: each for each in model.get_inputs()}
    cache = {}
    for name in filter(lambda name: name.startswith("past_key_values"), inputs):
        _, heads, _, size = inputs[name].shape
        cache[name] = np.zeros((1, heads, 0, size if isinstance(size, int) else head_size), "f4")
    # A cache that is kept grows in place, where an ordinary output is copied for each token.
    keep = sluice.kept_on_device  # type: ignore[attr-defined]
    outputs = ["logits", *(keep(name.replace("past_key_values", "present")) for name in cache)]
    seen, unseen = 0, prompt
    while True:
        total = seen + len(unseen)
        feeds = {"input_ids": np.array([unseen]), "position_ids": np.arange(seen, total)[None],
                 "attention_mask": np.ones((1, total), np.int64), **cache}
        logits, *presents = model.run(outputs, {name: feeds[name] for name in inputs})
        cache = dict(zip(cache, presents))
        seen, unseen = total, [int(logits[0, -1].argmax())]
        yield unseen[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model", "tokenizer", "prompt"):
        parser.add_argument(name)
    parser.add_argument("--tokens", type=int, default=64, help="at most")
    parser.add_argument("--head-size", type=int, default=64, help="if the model leaves it open")
    options = parser.parse_args()
    tokenizer = Tokenizer.from_file(options.tokenizer)
    prompt = tokenizer.encode(options.prompt).ids
    if not prompt:
        parser.error("the prompt is empty")
    ends = {id for id, token in tokenizer.get_added_tokens_decoder().items() if token.special}
    text = decoders.DecodeStream(skip_special_tokens=True)
    print(options.prompt, end="")
    tokens = continuation(sluice.InferenceSession(options.model), prompt, options.head_size)
    for _, token in zip(range(options.tokens), tokens):
        if token in ends:
            break
        print(text.step(tokenizer, token) or "", end="", flush=True)
    print()


if __name__ == "__main__":
    main()
