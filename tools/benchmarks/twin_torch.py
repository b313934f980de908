"""The benchmark's models in PyTorch. The mode is `eager`, or one of `torch.compile`'s."""
# mypy: allow-subclassing-any

import argparse
import itertools
from collections.abc import Callable

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from twin import Array, Model, Step, serve


def loaded(module: nn.Module, **arrays: Array) -> nn.Module:
    with torch.no_grad():
        for name, array in arrays.items():
            getattr(module, name).copy_(torch.from_numpy(array))
    return module


def linear(kernel: Array, bias: Array) -> nn.Module:
    return loaded(nn.Linear(*kernel.shape), weight=kernel.T, bias=bias)


def dense(model: Model) -> nn.Module:
    return linear(*model.take("kernel", "bias"))


def unbiased(model: Model, count: int = 1) -> nn.Module:
    """So many projections of one input, joined."""
    kernel = np.concatenate(model.take(*["kernel"] * count), -1)
    return loaded(nn.Linear(*kernel.shape, bias=False), weight=kernel.T)


def rms_norm(model: Model) -> nn.Module:
    [scale] = model.take("scale")
    return loaded(nn.RMSNorm(len(scale), model.epsilon), weight=scale)


def layer_norm(model: Model) -> nn.Module:
    scale, offset = model.take("scale", "offset")
    return loaded(nn.LayerNorm(len(scale), model.epsilon), weight=scale, bias=offset)


def convolve_and_normalize(model: Model, stride: int) -> nn.Module:
    kernel, scale, offset, mean, variance = model.take(
        "kernel", "scale", "offset", "moving_mean", "moving_variance")
    window, _, channels, filters = kernel.shape
    return nn.Sequential(
        loaded(nn.Conv2d(channels, filters, window, stride, window // 2, bias=False),
               weight=kernel.transpose(3, 2, 0, 1)),
        loaded(nn.BatchNorm2d(filters, model.epsilon),
               weight=scale, bias=offset, running_mean=mean, running_var=variance))


class ResidualBlock(nn.Module):
    def __init__(self, model: Model, stride: int) -> None:
        super().__init__()
        self.first = convolve_and_normalize(model, stride)
        self.second = convolve_and_normalize(model, 1)
        self.shortcut = nn.Identity() if stride == 1 else convolve_and_normalize(model, stride)

    def forward(self, x: Tensor) -> Tensor:
        y = self.second(F.relu(self.first(x), inplace=True))
        y += self.shortcut(x)
        return F.relu(y, inplace=True)


class ResNet18(nn.Module):
    def __init__(self, model: Model) -> None:
        super().__init__()
        self.features = nn.Sequential(
            convolve_and_normalize(model, 1 if model.trains else 2), nn.ReLU(inplace=True),
            nn.Identity() if model.trains else nn.MaxPool2d(3, 2, 1),
            *(ResidualBlock(model, stride) for stride in (1, 1, 2, 1, 2, 1, 2, 1)))
        self.features.to(memory_format=torch.channels_last)
        self.classify = dense(model)

    def forward(self, x: Tensor) -> Tensor:
        x = x.permute(0, 3, 1, 2).contiguous(memory_format=torch.channels_last)
        return self.classify(self.features(x).mean((2, 3)))


class EncoderLayer(nn.Module):
    def __init__(self, model: Model) -> None:
        super().__init__()
        self.head_size = model.head_size
        self.project = linear(*model.take_attention())
        self.join = dense(model)
        self.first_norm = layer_norm(model)
        self.feed_forward = nn.Sequential(dense(model), nn.GELU(), dense(model))
        self.second_norm = layer_norm(model)

    def forward(self, x: Tensor) -> Tensor:
        by_head = self.project(x).unflatten(-1, (3, -1, self.head_size)).permute(2, 0, 3, 1, 4)
        gathered = F.scaled_dot_product_attention(*by_head.unbind())
        x = self.first_norm(x + self.join(gathered.transpose(1, 2).flatten(2)))
        return self.second_norm(x + self.feed_forward(x))


class Encoder(nn.Module):
    def __init__(self, model: Model) -> None:
        super().__init__()
        self.layers = nn.Sequential(*(EncoderLayer(model) for _ in range(model.layers)))
        self.classify = dense(model) if model.trains else None

    def forward(self, x: Tensor) -> Tensor:
        x = self.layers(x)
        return x if self.classify is None else self.classify(x.mean(1))


class BiLstm(nn.Module):
    def __init__(self, model: Model) -> None:
        super().__init__()
        arrays: dict[str, Array] = {}
        for direction in ("l0", "l0_reverse"):
            kernel, recurrent, bias = model.take("kernel", "recurrent_kernel", "bias")
            arrays |= {f"weight_ih_{direction}": kernel.T, f"weight_hh_{direction}": recurrent.T,
                       f"bias_ih_{direction}": bias, f"bias_hh_{direction}": 0 * bias}
        self.lstm = loaded(
            nn.LSTM(len(kernel), len(recurrent), batch_first=True, bidirectional=True), **arrays)
        self.score = dense(model)
        self.classify = dense(model)

    def forward(self, x: Tensor) -> Tensor:
        states, _ = self.lstm(x)
        attention = self.score(states).transpose(1, 2).softmax(-1)
        return self.classify((attention @ states).flatten(1))


class DecoderLayer(nn.Module):
    """Its caches are rings of a fixed size, as CUDA graphs need."""

    def __init__(self, model: Model, keys: Array, values: Array) -> None:
        super().__init__()
        self.first_norm = rms_norm(model)
        self.project = unbiased(model, 3)
        self.join = unbiased(model)
        self.second_norm = rms_norm(model)
        self.expand = unbiased(model, 2)
        self.contract = unbiased(model)
        for name, past in (("keys", keys), ("values", values)):
            self.register_buffer(name, F.pad(torch.from_numpy(past), (0, 0, 0, 1)))
        _, self.groups, length, self.head_size = keys.shape
        angles = length * 1e4 ** -(torch.arange(0, self.head_size, 2) / self.head_size)
        self.register_buffer("cosines", angles.cos())
        self.register_buffer("sines", angles.sin())

    def rotated(self, x: Tensor) -> Tensor:
        a, b = x.chunk(2, -1)
        return torch.cat([a * self.cosines - b * self.sines, b * self.cosines + a * self.sines], -1)

    def forward(self, x: Tensor, slot: Tensor) -> Tensor:
        heads = self.project(self.first_norm(x)).view(1, -1, 1, self.head_size)
        query, key, value = heads.split([heads.shape[1] - 2 * self.groups, *[self.groups] * 2], 1)
        self.keys.index_copy_(2, slot, self.rotated(key))
        self.values.index_copy_(2, slot, value)
        gathered = F.scaled_dot_product_attention(
            self.rotated(query).view(1, self.groups, -1, self.head_size), self.keys, self.values)
        x = x + self.join(gathered.reshape(1, -1))
        gate, signal = self.expand(self.second_norm(x)).chunk(2, -1)
        return x + self.contract(F.silu(gate) * signal)


class Decoder(nn.Module):
    def __init__(self, model: Model) -> None:
        super().__init__()
        [table] = model.take("table")
        self.embed = loaded(nn.Embedding(*table.shape), weight=table)
        self.layers = nn.ModuleList(DecoderLayer(model, *model.caches[2 * i:2 * i + 2])
                                    for i in range(model.layers))
        self.classify = nn.Sequential(rms_norm(model), unbiased(model))
        self.slots = model.caches[0].shape[2] + 1
        self.register_buffer("slot", torch.tensor([self.slots - 1]))

    def forward(self, token: Tensor) -> Tensor:
        x = self.embed(token)
        for layer in self.layers:
            x = layer(x, self.slot)
        self.slot.copy_((self.slot + 1) % self.slots)
        return self.classify(x)


class GptLayer(nn.Module):
    def __init__(self, model: Model) -> None:
        super().__init__()
        self.head_size = model.head_size
        self.first_norm = layer_norm(model)
        self.project = linear(*model.take_attention())
        self.join = dense(model)
        self.feed_forward = nn.Sequential(
            layer_norm(model), dense(model), nn.GELU("tanh"), dense(model))

    def forward(self, x: Tensor) -> Tensor:
        by_head = self.project(self.first_norm(x)).unflatten(-1, (3, -1, self.head_size))
        gathered = F.scaled_dot_product_attention(
            *by_head.permute(2, 0, 3, 1, 4).unbind(), is_causal=True)
        x = x + self.join(gathered.transpose(1, 2).flatten(2))
        return x + self.feed_forward(x)


class Gpt(nn.Module):
    def __init__(self, model: Model) -> None:
        super().__init__()
        self.words, self.positions = (loaded(nn.Embedding(*table.shape), weight=table)
                                      for table in model.take("table", "table"))
        self.layers = nn.Sequential(*(GptLayer(model) for _ in range(model.layers)))
        self.norm = layer_norm(model)

    def forward(self, ids: Tensor) -> Tensor:
        x = self.words(ids) + self.positions.weight[:ids.shape[1]]
        return F.linear(self.norm(self.layers(x)), self.words.weight).flatten(0, 1)


def network_of(model: Model) -> nn.Module:
    networks = {"resnet18": ResNet18, "encoder": Encoder, "bilstm": BiLstm, "decoder": Decoder,
                "gpt": Gpt}
    return networks[model.architecture](model)


def in_mode(function: Callable[..., Tensor], mode: str,
            dynamic: bool = False) -> Callable[..., Tensor]:
    compiled: Callable[..., Tensor] = (
        function if mode == "eager" else torch.compile(function, mode=mode, dynamic=dynamic))
    return compiled


def inference(network: nn.Module, mode: str, dtype: torch.dtype) -> Callable[..., Tensor]:
    network.to(dtype)
    forward = in_mode(lambda x: network(x.to(dtype) if x.is_floating_point() else x).float(), mode)

    def infer(x: Tensor) -> Tensor:
        with torch.inference_mode() if mode == "eager" else torch.no_grad():
            return forward(x)
    return infer


def training(network: nn.Module, mode: str, dtype: torch.dtype,
             model: Model) -> Callable[..., Tensor]:
    def loss_in_dtype(x: Tensor, labels: Tensor) -> Tensor:
        with torch.autocast(x.device.type, torch.bfloat16, enabled=dtype == torch.bfloat16):
            return F.cross_entropy(network(x), labels.flatten())

    loss_of = in_mode(loss_in_dtype, mode, dynamic=len(model.steps) > 1)
    optimizer = (torch.optim.Adam(network.parameters(), model.rate, fused=True)
                 if model.optimizer == "adam" else
                 torch.optim.SGD(network.parameters(), model.rate, momentum=0.9, foreach=True))

    def train(x: Tensor, labels: Tensor) -> Tensor:
        optimizer.zero_grad()
        loss = loss_of(x, labels)
        loss.backward()
        optimizer.step()
        return loss.detach()
    return train


def make_step(model: Model, options: argparse.Namespace) -> Step:
    torch.backends.cuda.matmul.allow_tf32 = options.tf32
    torch.backends.cudnn.benchmark = True
    network = network_of(model).to(options.device).train(model.trains)
    dtype = torch.bfloat16 if options.bf16 else torch.float32
    compute = (training(network, options.mode, dtype, model) if model.trains else
               inference(network, options.mode, dtype))
    on_gpu = options.device == "cuda"
    steps = itertools.cycle([
        [feed.pin_memory() if on_gpu else feed for feed in map(torch.from_numpy, feeds)]
        for feeds in model.steps])

    def step() -> Array:
        if options.mode == "reduce-overhead":
            torch.compiler.cudagraph_mark_step_begin()
        result = compute(*(feed.to(options.device, non_blocking=True) for feed in next(steps)))
        # A copy that does not block goes to pinned memory.
        result = result.to("cpu", non_blocking=True)
        if on_gpu:
            torch.cuda.synchronize()
        array: Array = result.numpy()
        return array
    return step


if __name__ == "__main__":
    serve(make_step, f"PyTorch {torch.__version__}")
