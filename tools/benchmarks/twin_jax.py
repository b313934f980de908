"""The benchmark's models in JAX. A whole step is one `jit`, which is given the state to reuse."""

import argparse
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from twin import Array, Model, Step, serve

Tree = Any
Layer = Callable[["Pass", jax.Array], jax.Array]


class Pass:
    """What layers read, and the moving averages that they leave, by their places in `Network`."""

    def __init__(self, weights: Tree, averages: Tree) -> None:
        self.weights = weights
        self.averages = list(averages)


class Network:
    """Each method takes a layer's weights from the model, and returns its function."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.weights: list[list[Array]] = []
        self.averages: list[list[Array]] = []
        self.forward: Layer = getattr(self, model.architecture)()

    def add(self, arrays: list[Array]) -> int:
        self.weights.append(arrays)
        return len(self.weights) - 1

    def dense(self, arrays: list[Array] | None = None) -> Layer:
        at = self.add(arrays or self.model.take("kernel", "bias"))
        return lambda run, x: x @ run.weights[at][0] + run.weights[at][1]

    def layer_norm(self) -> Layer:
        at = self.add(self.model.take("scale", "offset"))

        def apply(run: Pass, x: jax.Array) -> jax.Array:
            scale, offset = run.weights[at]
            spread = lax.rsqrt(x.var(-1, keepdims=True) + self.model.epsilon)
            return (x - x.mean(-1, keepdims=True)) * spread * scale + offset
        return apply

    def convolve_and_normalize(self, stride: int) -> Layer:
        at = self.add(self.model.take("kernel", "scale", "offset"))
        kept = len(self.averages)
        self.averages.append(self.model.take("moving_mean", "moving_variance"))

        def apply(run: Pass, x: jax.Array) -> jax.Array:
            kernel, scale, offset = run.weights[at]
            x = lax.conv_general_dilated(x, kernel, (stride, stride), [(len(kernel) // 2,) * 2] * 2,
                                         dimension_numbers=("NHWC", "HWIO", "NHWC"))
            mean, variance = moving = run.averages[kept]
            if self.model.trains:
                mean, variance = x.mean((0, 1, 2)), x.var((0, 1, 2))
                run.averages[kept] = [0.9 * moving[0] + 0.1 * mean,
                                      0.9 * moving[1] + 0.1 * variance]
            return (x - mean) * (scale * lax.rsqrt(variance + self.model.epsilon)) + offset
        return apply

    def residual_block(self, stride: int) -> Layer:
        first, second = self.convolve_and_normalize(stride), self.convolve_and_normalize(1)
        shortcut: Layer = (lambda _, x: x) if stride == 1 else self.convolve_and_normalize(stride)
        return lambda run, x: jax.nn.relu(
            second(run, jax.nn.relu(first(run, x))) + shortcut(run, x))

    def resnet18(self) -> Layer:
        stem = self.convolve_and_normalize(1 if self.model.trains else 2)
        blocks = [self.residual_block(stride) for stride in (1, 1, 2, 1, 2, 1, 2, 1)]
        classify = self.dense()

        def apply(run: Pass, x: jax.Array) -> jax.Array:
            x = jax.nn.relu(stem(run, x))
            if not self.model.trains:
                x = lax.reduce_window(x, -jnp.inf, lax.max, (1, 3, 3, 1), (1, 2, 2, 1),
                                      ((0, 0), (1, 1), (1, 1), (0, 0)))
            for block in blocks:
                x = block(run, x)
            return classify(run, x.mean((1, 2)))
        return apply

    def encoder_layer(self) -> Layer:
        project, join = self.dense(self.model.take_attention()), self.dense()
        first_norm = self.layer_norm()
        widen, narrow = self.dense(), self.dense()
        second_norm = self.layer_norm()

        def apply(run: Pass, x: jax.Array) -> jax.Array:
            by_head = project(run, x).reshape(*x.shape[:2], -1, self.model.head_size)
            gathered = jax.nn.dot_product_attention(*jnp.split(by_head, 3, axis=2))
            x = first_norm(run, x + join(run, gathered.reshape(x.shape)))
            return second_norm(run, x + narrow(run, jax.nn.gelu(widen(run, x), approximate=False)))
        return apply

    def encoder(self) -> Layer:
        layers = [self.encoder_layer() for _ in range(self.model.layers)]
        classify = self.dense() if self.model.trains else None

        def apply(run: Pass, x: jax.Array) -> jax.Array:
            for layer in layers:
                x = layer(run, x)
            return x if classify is None else classify(run, x.mean(1))
        return apply

    def lstm(self, reverse: bool) -> Layer:
        at = self.add(self.model.take("kernel", "recurrent_kernel", "bias"))

        def apply(run: Pass, x: jax.Array) -> jax.Array:
            kernel, recurrent, bias = run.weights[at]

            def step(state: Tree, from_input: jax.Array) -> Tree:
                output, cell = state
                admit, keep, candidate, show = jnp.split(from_input + output @ recurrent, 4, -1)
                cell = jax.nn.sigmoid(keep) * cell + jax.nn.sigmoid(admit) * jnp.tanh(candidate)
                output = jax.nn.sigmoid(show) * jnp.tanh(cell)
                return (output, cell), output

            zeros = jnp.zeros((len(x), len(recurrent)), x.dtype)
            _, outputs = lax.scan(step, (zeros, zeros), x.swapaxes(0, 1) @ kernel + bias,
                                  reverse=reverse, unroll=8)
            return outputs.swapaxes(0, 1)
        return apply

    def bilstm(self) -> Layer:
        directions = [self.lstm(reverse) for reverse in (False, True)]
        score, classify = self.dense(), self.dense()

        def apply(run: Pass, x: jax.Array) -> jax.Array:
            states = jnp.concatenate([direction(run, x) for direction in directions], -1)
            attention = jax.nn.softmax(score(run, states).swapaxes(1, 2))
            return classify(run, (attention @ states)[:, 0])
        return apply


def momentum(rate: float, count: jax.Array, weight: jax.Array, gradient: jax.Array,
             slots: Tree) -> Tree:
    velocity = 0.9 * slots[0] + gradient
    return weight - rate * velocity, [velocity]


def adam(rate: float, count: jax.Array, weight: jax.Array, gradient: jax.Array,
         slots: Tree) -> Tree:
    mean = 0.9 * slots[0] + 0.1 * gradient
    square = 0.999 * slots[1] + 0.001 * gradient**2
    change = mean / (1 - 0.9**count) / (jnp.sqrt(square / (1 - 0.999**count)) + 1e-8)
    return weight - rate * change, [mean, square]


def inference(network: Network) -> Step:
    state = jax.device_put((network.weights, network.averages))
    infer = jax.jit(lambda state, x: network.forward(Pass(*state), x))
    return lambda: np.asarray(infer(state, *network.model.steps[0]))


def training(network: Network) -> Step:
    model = network.model
    update, slot_count = (adam, 2) if model.optimizer == "adam" else (momentum, 1)
    weights, structure = jax.tree.flatten(network.weights)
    slots = [[np.zeros_like(weight) for _ in range(slot_count)] for weight in weights]
    state = jax.device_put((weights, network.averages, slots, np.zeros((), np.float32)))

    def loss_of(weights: Tree, averages: Tree, x: jax.Array, labels: jax.Array) -> Tree:
        run = Pass(jax.tree.unflatten(structure, weights), averages)
        chances = jax.nn.log_softmax(network.forward(run, x))
        return -jnp.take_along_axis(chances, labels[:, None], 1).mean(), run.averages

    def train(state: Tree, *feeds: jax.Array) -> Tree:
        weights, averages, slots, count = state
        (loss, averages), gradients = jax.value_and_grad(loss_of, has_aux=True)(
            weights, averages, *feeds)
        weights, slots = map(list, zip(*(update(model.rate, count + 1, *each)
                                         for each in zip(weights, gradients, slots))))
        return (weights, averages, slots, count + 1), loss

    compiled = jax.jit(train, donate_argnums=0)

    def step() -> Array:
        nonlocal state
        state, loss = compiled(state, *model.steps[0])
        state[-1].block_until_ready()
        return np.asarray(loss)
    return step


def make_step(model: Model, options: argparse.Namespace) -> Step:
    # With one platform named, JAX fails rather than fall back to the CPU.
    jax.config.update("jax_platforms", options.device)
    jax.config.update("jax_default_matmul_precision",
                      "tensorfloat32" if options.tf32 else "highest")
    return (training if model.trains else inference)(Network(model))


if __name__ == "__main__":
    serve(make_step, f"JAX {jax.__version__}")
