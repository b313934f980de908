"""Fourier transforms, audio features and stateless random numbers."""

from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

from ..drawing import COMPLEX, F32, FLOATS, INDICES, WIDE_FLOATS, Draw
from ..program import Step, Tensor
from .registry import LARGEST, NONE, call, op, recipe


@recipe(3)
def fourier(d: Draw) -> Step:
    name, axes = d.word("FFT IFFT RFFT IRFFT"), d.pick([1, 1, 2, 3])
    x = d.tensor(F32 if name == "RFFT" else COMPLEX, axes, least=1)
    suffix = f"{axes}D" if axes > 1 else ""
    if "R" not in name:
        return op(d, name + suffix, x, rounding=LARGEST)
    lengths = [size if d.flip() else d.between(1, size) for size in x.shape[-axes:]]
    if name == "IRFFT":
        lengths[-1] = max(1, 2 * lengths[-1] - d.between(1, 2))
    return op(d, name + suffix, x, lengths, rounding=LARGEST)


@recipe()
def audio(d: Draw) -> Step:
    if d.flip():
        samples = d.shaped("float32", [d.between(1, 60), d.between(1, 2)])
        return op(d, "AudioSpectrogram", samples, window_size=d.between(2, 20),
                  stride=d.between(1, 9), magnitude_squared=d.flip(), rounding=LARGEST)
    spectrogram = d.uniform([d.between(1, 2), d.size(1), d.pick([33, 65, 129])], 0.1, 4)
    channels = d.between(4, 12)
    return op(d, "Mfcc", spectrogram, d.pick([8000, 16000]), filterbank_channel_count=channels,
              dct_coefficient_count=d.between(1, channels), rounding=LARGEST,
              lower_frequency_limit=d.pick([20.0, 300.0]),
              upper_frequency_limit=d.pick([3000.0, 4000.0]))


@recipe(3)
def stateless_random(d: Draw) -> Step:
    kind = d.word("RandomUniform RandomNormal TruncatedNormal RandomUniformInt "
                  "RandomUniformFullInt Multinomial")
    shape, seed = d.integers(d.shape()), d.indices([2], 1000, -1000)
    if kind == "Multinomial":
        return op(d, "StatelessMultinomial", d.tensor(WIDE_FLOATS, 2, 2, least=1), d.size(), seed,
                  output_dtype=d.pick(INDICES))
    limits = []
    attributes: dict[str, Any] = {}
    if kind == "RandomUniformInt":
        limits = list(d.integers([d.between(-9, 0), d.pick([1, 7, 2**31 - 1])]))
    else:
        attributes.update(dtype=d.pick(INDICES + ["uint32", "uint64"] if "Int" in kind else FLOATS))
    rounding = LARGEST if "Normal" in kind else NONE
    if d.flip():
        return op(d, "Stateless" + kind, shape, seed, *limits, rounding=rounding, **attributes)

    def build(sizes: Tensor, seeds: Tensor, *rest: Tensor) -> Tensor:
        key, counter = call("StatelessRandomGetKeyCounter", seeds)
        philox = tf.constant(1) if np.sum(seed) % 2 else call("StatelessRandomGetAlg")
        return call(f"Stateless{kind}V2", sizes, key, counter, philox, *rest, **attributes)

    operands = [d.fixed(each) for each in (shape, seed, *limits)]
    return Step(f"Stateless{kind}V2 {attributes}", build, operands, rounding)
