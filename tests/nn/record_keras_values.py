"""Rewrites keras_values.txt with what Keras 3 gives on TensorFlow 2.19.

keras_test.cc builds the same models under the same names, and needs no Python. Inputs and first
weights come from `pattern`, which both sides compute, so the file holds only results.
"""

import pathlib

import keras
import numpy as np
import tensorflow as tf
from keras import layers, losses, ops, optimizers
from keras.optimizers import schedules

STEPS = 4
SCHEDULE_STEPS = 12
VOCABULARY = 40

ROWS = (5, 3)
SEQUENCES = (3, 4, 2)
IMAGES = (2, 5, 4, 2)


def pattern(shape, salt):
    i = np.arange(np.prod(shape), dtype=np.float64)
    return (0.7 * np.sin(0.37 * i * i + 1.3 * i + salt)).reshape(shape).astype(np.float32)


def chain(*parts):
    return lambda x: keras.Sequential(list(parts))(x)


def mask_of(x):
    return ops.greater(x[:, :, 0], -0.3)


def ids_of(x):
    return ops.cast((x + 1) * 4, "int32")


def masked(layer):
    return lambda x: layer(x, mask=mask_of(x))


def from_state(x):
    state = [layers.Dense(3)(x[:, 0]), layers.Dense(3)(x[:, 1])]
    sequence, _, cell = layers.LSTM(3, return_sequences=True, return_state=True)(x, state)
    return sequence + cell[:, None]


def twice(x):
    model = keras.Sequential([layers.Dense(3), layers.BatchNormalization(momentum=0.8)])
    return model(ops.tanh(model(x)))


def attention(x):
    return layers.Attention()([layers.Dense(2)(x), x * x, x])


def heads(x):
    return layers.MultiHeadAttention(2, 3)(x, x, use_causal_mask=True)


def heads_on_memory(x):
    memory = x[:, 1:]
    mask = ops.greater(memory[:, None, :, 0], -0.6)
    return layers.MultiHeadAttention(2, 3)(x, memory, attention_mask=mask)


def per_frame(x):
    frames = ops.reshape(x, (-1, 4, 2))
    codes = chain(layers.Conv1D(3, 2), layers.BatchNormalization(momentum=0.8),
                  layers.GlobalMaxPooling1D())(frames)
    return ops.reshape(codes, (2, 5, 3))


def recurrent(kind, **options):
    return kind(3, return_sequences=True, zero_output_for_mask=True, **options)


LAYERS = dict(
    dense=(ROWS, chain(layers.Dense(4, "relu"), layers.Dense(2, use_bias=False))),
    dense_on_sequences=(SEQUENCES, layers.Dense(3, "tanh")),
    conv1d=(SEQUENCES, chain(layers.Conv1D(3, 2, dilation_rate=2, padding="same"),
                             layers.MaxPooling1D(2), layers.AveragePooling1D(2))),
    conv2d=(IMAGES, chain(layers.Conv2D(3, (3, 2), strides=2, padding="same", activation="elu"),
                          layers.Conv2D(2, 2))),
    depthwise=(IMAGES, chain(layers.DepthwiseConv2D(2, depth_multiplier=2),
                             layers.DepthwiseConv2D(3, strides=2, padding="same"))),
    transposed=(IMAGES, chain(layers.Conv2DTranspose(3, 3, strides=2, padding="same"),
                              layers.Conv2DTranspose(1, (2, 3)), layers.AveragePooling2D(4))),
    pooling=(IMAGES, chain(layers.Dense(3), layers.MaxPooling2D(3, 2, "same"),
                           layers.AveragePooling2D(2, 1, "same"),
                           layers.GlobalAveragePooling2D())),
    batch_norm=(IMAGES, chain(layers.Conv2D(3, 2), layers.BatchNormalization(momentum=0.8))),
    layer_norm=(SEQUENCES, chain(layers.Dense(4), layers.LayerNormalization(epsilon=1e-5))),
    shared=(ROWS, twice),
    time_distributed=(IMAGES, per_frame),
    lstm=(SEQUENCES, recurrent(layers.LSTM)),
    lstm_from_state=(SEQUENCES, from_state),
    lstm_masked=(SEQUENCES, masked(recurrent(layers.LSTM))),
    lstm_stateful=(SEQUENCES, layers.LSTM(3, stateful=True, activation="softsign")),
    gru=(SEQUENCES, recurrent(layers.GRU)),
    gru_masked_reversed=(SEQUENCES, masked(layers.GRU(3, go_backwards=True))),
    bidirectional_masked=(SEQUENCES, masked(layers.Bidirectional(recurrent(layers.LSTM)))),
    bidirectional_stateful=(SEQUENCES, layers.Bidirectional(layers.GRU(3, stateful=True))),
    attention=(SEQUENCES, attention),
    causal_heads=(SEQUENCES, heads),
    masked_heads=(SEQUENCES, heads_on_memory),
)

OPTIMIZERS = dict(
    sgd=optimizers.SGD(0.3),
    sgd_clipped=optimizers.SGD(0.3, global_clipnorm=0.2),
    momentum=optimizers.SGD(0.1, momentum=0.9),
    nesterov=optimizers.SGD(0.1, momentum=0.8, nesterov=True),
    adagrad=optimizers.Adagrad(0.3),
    rms_prop=optimizers.RMSprop(0.02),
    rms_prop_centered=optimizers.RMSprop(0.02, rho=0.8, momentum=0.5, centered=True),
    adam=optimizers.Adam(0.05),
    adam_scheduled=optimizers.Adam(schedules.ExponentialDecay(0.1, 2, 0.5), beta_1=0.5),
    adam_w=optimizers.AdamW(0.05, weight_decay=0.5),
)

LOSSES = dict(
    absolute_error=lambda y, t, _: losses.MeanAbsoluteError()(t, y),
    huber=lambda y, t, _: losses.Huber(0.4)(t, y),
    sigmoid_cross_entropy=lambda y, t, _: losses.BinaryCrossentropy(True)(abs(t), 5 * y),
    hinge=lambda y, t, _: losses.Hinge()(np.sign(t), 3 * y),
    kl_divergence=lambda y, t, _: losses.KLDivergence()(ops.softmax(t), ops.softmax(y)),
    penalties=lambda y, t, weights: losses.MeanSquaredError()(t, y) + sum(
        keras.regularizers.L1L2(0.02, 0.1)(weight) for weight in weights),
)

SCHEDULES = dict(
    exponential=schedules.ExponentialDecay(0.5, 3, 0.7),
    staircase=schedules.ExponentialDecay(0.5, 3, 0.7, staircase=True),
    cosine=schedules.CosineDecay(0.0, 6, alpha=0.1, warmup_target=0.5, warmup_steps=3),
    polynomial=schedules.PolynomialDecay(0.5, 8, 0.1, power=2),
    piecewise=schedules.PiecewiseConstantDecay([2, 7], [0.5, 0.2, 0.1]),
)


def line(label, values):
    return " ".join([label, *(f"{value:.7g}" for value in np.ravel(values))])


def squared_error(y, targets, _):
    return losses.MeanSquaredError()(targets, y)


def train(name, shape, build, optimizer=None, loss_of=squared_error):
    optimizer = optimizer or optimizers.SGD(0.1)
    x = keras.Input(batch_shape=shape)
    model = keras.Model(x, build(x))
    weights = model.trainable_variables
    for position, weight in enumerate(weights):
        weight.assign(pattern(weight.shape, 20 + position))
    history = []
    for step in range(STEPS):
        with tf.GradientTape() as tape:
            y = model(pattern(shape, step), training=True)
            loss = loss_of(y, pattern(y.shape, 10 + step), weights)
        # Dense gradients, as the sparse ones must give the same results.
        optimizer.apply([tf.convert_to_tensor(g) for g in tape.gradient(loss, weights)], weights)
        history.append(loss)
    yield line(f"{name}.losses", history)
    yield line(f"{name}.weights", np.concatenate([np.ravel(weight) for weight in weights]))
    yield line(f"{name}.inference", model(pattern(shape, STEPS), training=False))


def embedded(x):
    return layers.Dense(1)(layers.Embedding(VOCABULARY, 2)(ids_of(x)))


def record():
    for name, (shape, build) in LAYERS.items():
        yield from train(name, shape, build)
    for name, optimizer in OPTIMIZERS.items():
        yield from train(name, (3, 2), embedded, optimizer)
    for name, loss_of in LOSSES.items():
        yield from train(name, ROWS, layers.Dense(3), loss_of=loss_of)
    for name, schedule in SCHEDULES.items():
        yield line(f"{name}.rates", [schedule(step) for step in range(SCHEDULE_STEPS)])


if __name__ == "__main__":
    (pathlib.Path(__file__).parent / "keras_values.txt").write_text("\n".join(record()) + "\n")
