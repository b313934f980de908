"""Rewrites stripes.pb, the frozen TensorFlow graph that examples/fine_tune.cc starts from.

It tells which of four ways the stripes in a synthetic 16 by 16 image run. Needs TensorFlow 2.19.
"""

import pathlib
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

random = np.random.default_rng(1)


def batch(count: int = 64) -> tuple[Any, Any]:
    way = random.integers(4, size=count)
    angle, period, phase = (values[:, None, None] for values in (
        way * np.pi / 4, random.uniform(3, 12, count), random.uniform(0, 2 * np.pi, count)))
    y, x = np.mgrid[:16, :16]
    waves = np.sin((x * np.cos(angle) + y * np.sin(angle)) * 2 * np.pi / period + phase)
    return (waves + random.normal(0, 0.3, waves.shape))[..., None], way


def layer(name: str, shape: list[int], product: Callable[[Any], Any]) -> Any:
    with tf.name_scope(name):
        scale = np.sqrt(2 / np.prod(shape[:-1]))
        kernel = tf.Variable(random.normal(0, scale, shape), dtype="float32", name="kernel")
        return tf.nn.bias_add(product(kernel), tf.Variable(tf.zeros(shape[-1]), name="bias"))


if __name__ == "__main__":
    tf.disable_v2_behavior()
    images = tf.placeholder("float32", [None, 16, 16, 1], "images")
    labels = tf.placeholder("int64", [None])
    first = tf.nn.relu(layer("conv_1", [3, 3, 1, 8], lambda w: tf.nn.conv2d(images, w, 1, "VALID")))
    second = tf.nn.relu(
        layer("conv_2", [3, 3, 8, 16], lambda w: tf.nn.conv2d(first, w, 2, "VALID")))
    pooled = tf.reduce_mean(second, [1, 2], name="pooled")
    logits = tf.identity(layer("ways", [16, 4], lambda w: pooled @ w), "logits")
    train = tf.train.AdamOptimizer(0.01).minimize(
        tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(
            labels=labels, logits=logits)))
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        for _ in range(200):
            session.run(train, dict(zip((images, labels), batch())))
        frozen = tf.graph_util.convert_variables_to_constants(
            session, session.graph_def, ["logits"])
    (pathlib.Path(__file__).parent / "stripes.pb").write_bytes(frozen.SerializeToString())
