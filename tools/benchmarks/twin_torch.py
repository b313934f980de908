"""The benchmark's models in PyTorch. The mode is `eager`, or one of `torch.compile`'s."""
# mypy: allow-subclassing-any

import argparse
from collections.abc import Callable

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
    def __init__(self, model: Model, layout: torch.memory_format) -> None:
        super().__init__()
        self.layout = layout
        self.features = nn.Sequential(
            convolve_and_normalize(model, 1 if model.trains else 2), nn.ReLU(inplace=True),
            nn.Identity() if model.trains else nn.MaxPool2d(3, 2, 1),
            *(ResidualBlock(model, stride) for stride in (1, 1, 2, 1, 2, 1, 2, 1)))
        self.features.to(memory_format=layout)
        self.classify = dense(model)

    def forward(self, x: Tensor) -> Tensor:
        x = x.permute(0, 3, 1, 2).contiguous(memory_format=self.layout)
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


def network_of(model: Model, options: argparse.Namespace) -> nn.Module:
    if model.architecture != "resnet18":
        return Encoder(model) if model.architecture == "encoder" else BiLstm(model)
    # Channels last is the layout for oneDNN and for tensor cores, but not for cuDNN's plain f32.
    plain_cudnn = options.device == "cuda" and not options.tf32
    return ResNet18(model, torch.contiguous_format if plain_cudnn else torch.channels_last)


def in_mode(function: Callable[..., Tensor], mode: str) -> Callable[..., Tensor]:
    compiled: Callable[..., Tensor] = (
        function if mode == "eager" else torch.compile(function, mode=mode, dynamic=False))
    return compiled


def inference(network: nn.Module, mode: str) -> Callable[..., Tensor]:
    forward = in_mode(network, mode)

    def infer(x: Tensor) -> Tensor:
        with torch.inference_mode() if mode == "eager" else torch.no_grad():
            return forward(x)
    return infer


def training(network: nn.Module, mode: str, model: Model) -> Callable[..., Tensor]:
    loss_of = in_mode(lambda x, labels: F.cross_entropy(network(x), labels), mode)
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
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = options.tf32
    torch.backends.cudnn.benchmark = True
    network = network_of(model, options).to(options.device).train(model.trains)
    compute = (training(network, options.mode, model) if model.trains else
               inference(network, options.mode))
    on_gpu = options.device == "cuda"
    feeds = [torch.from_numpy(feed) for feed in model.feeds]
    if on_gpu:
        feeds = [feed.pin_memory() for feed in feeds]

    def step() -> Array:
        if options.mode == "reduce-overhead":
            torch.compiler.cudagraph_mark_step_begin()
        result = compute(*(feed.to(options.device, non_blocking=True) for feed in feeds))
        # A copy that does not block goes to pinned memory.
        result = result.to("cpu", non_blocking=True)
        if on_gpu:
            torch.cuda.synchronize()
        array: Array = result.numpy()
        return array
    return step


if __name__ == "__main__":
    serve(make_step, f"PyTorch {torch.__version__}")
