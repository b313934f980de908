"""ONNX Runtime's Python interface, so that `import sluice as onnxruntime` serves its scripts."""

import enum
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from sluice import _native
from sluice._diagnostics import Error
from sluice.typing import Feeds, Path

__all__ = [
    "ExecutionMode", "GraphOptimizationLevel", "InferenceSession", "ModelMetadata", "NodeArg",
    "RunOptions", "SessionOptions", "get_available_providers", "get_device",
    "set_default_logger_severity",
]

_CPU = "CPUExecutionProvider"
_CUDA = "CUDAExecutionProvider"
_ERRORS_ONLY = 3  # The severity from which ONNX Runtime logs no warnings.
_default_severity = 2

_Options = Mapping[str, Any]


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


@dataclass(slots=True)
class SessionOptions:
    """Sluice heeds the first two. The others tune ONNX Runtime's workings, and have no effect."""
    intra_op_num_threads: int = 0
    log_severity_level: int = -1
    inter_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    use_deterministic_compute: bool = False
    log_verbosity_level: int = 0
    logid: str = ""
    # A script would look for the files that these ask for, so they give a warning.
    enable_profiling: bool = False
    profile_file_prefix: str = "onnxruntime_profile_"
    optimized_model_filepath: str = ""
    _entries: dict[str, str] = field(default_factory=dict, init=False, repr=False)

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        return self._entries[key]

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        """One program serves every size, so there is nothing to fix."""


class RunOptions:
    """Setting `terminate`, from any thread, cancels the runs that were given these options."""

    def __init__(self) -> None:
        self.log_severity_level = -1
        self.log_verbosity_level = 0
        self.logid = ""
        self._cancellation = _native.Cancellation()

    @property
    def terminate(self) -> bool:
        return bool(self._cancellation.is_cancelled)

    @terminate.setter
    def terminate(self, value: bool) -> None:
        if value:
            self._cancellation.cancel()
        elif self.terminate:
            self._cancellation = _native.Cancellation()

    def add_run_config_entry(self, key: str, value: str) -> None:
        """It has no effect."""


@dataclass(frozen=True)
class NodeArg:
    name: str
    type: str
    shape: list[int | str | None]


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str
    domain: str
    version: int
    description: str
    graph_name: str
    graph_description: str
    custom_metadata_map: dict[str, str]


def _describe(name: str, value: _native.Value) -> NodeArg:
    irregular = {"f32": "float", "f64": "double", "bf16": "bfloat16", "string": "string",
                 "unknown": "undefined"}
    element = irregular.get(value.dtype.name) or _native._numpy_name(value.dtype)
    return NodeArg(name, f"tensor({element})", list(value.shape or ()))


def _require_device(session: _native.Session) -> None:
    session.to_device(0)


@cache
def _has_gpu() -> bool:
    try:
        _require_device(_native.Session(_native.Graph(), device="cuda", threads=1))
    except Error:
        return False
    return True


def get_available_providers() -> list[str]:
    return [_CUDA, _CPU] if _has_gpu() else [_CPU]


def get_device() -> str:
    return "GPU" if _has_gpu() else "CPU"


def set_default_logger_severity(severity: int) -> None:
    """From 3 up, an `InferenceSession` gives none of Sluice's warnings."""
    global _default_severity
    _default_severity = severity


def _is_on(option: object) -> bool:
    return str(option).lower() in ("1", "true")


def _requested(providers: Sequence[str | tuple[str, _Options]] | None,
               options: Sequence[_Options] | None) -> dict[str, _Options]:
    if isinstance(providers, str):
        raise TypeError("`providers` must be a list of names, not str")
    providers = providers or [_CPU]
    if options and len(options) != len(providers):
        raise ValueError("`provider_options` must have an item for each of `providers`")
    return dict((provider, options[i] if options else {}) if isinstance(provider, str) else provider
                for i, provider in enumerate(providers))


class InferenceSession:
    """Runs a model on the first of `providers` that this machine has.

    `session` is the `sluice.Session` behind it, which can also keep results on a GPU.
    """

    def __init__(self, path_or_bytes: Path | bytes, sess_options: SessionOptions | None = None,
                 providers: Sequence[str | tuple[str, _Options]] | None = None,
                 provider_options: Sequence[_Options] | None = None, **ignored: object) -> None:
        if not isinstance(sess_options, SessionOptions | None):
            raise TypeError("`sess_options` must be a sluice.SessionOptions, not "
                            f"{type(sess_options).__module__}.{type(sess_options).__name__}")
        self._options = sess_options or SessionOptions()
        for name in ("enable_profiling", "optimized_model_filepath"):
            if getattr(self._options, name):
                warnings.warn(f"Sluice writes no file for `{name}`", stacklevel=2)
        self._graph = _native.load(path_or_bytes)
        self._metadata = ModelMetadata(*_native._read_onnx_metadata(path_or_bytes))
        self._output_names = list(self._graph.outputs)
        self.set_providers(providers, provider_options)

    def _open(self, provider: str, options: _Options) -> _native.Session:
        settings: dict[str, Any] = {"threads": self._options.intra_op_num_threads}
        severity = self._options.log_severity_level
        if (severity if severity >= 0 else _default_severity) >= _ERRORS_ONLY:
            settings["warnings"] = dict.fromkeys(_native.warning_codes(), "allow")
        if provider == _CUDA:
            settings |= {"device": "cuda", "gpu": int(options.get("device_id", 0)),
                         "allow_tf32": _is_on(options.get("use_tf32"))}
        session = _native.Session(self._graph, **settings)
        _require_device(session)
        return session

    def set_providers(self, providers: Sequence[str | tuple[str, _Options]] | None = None,
                      provider_options: Sequence[_Options] | None = None) -> None:
        requested = _requested(providers, provider_options)
        known = [name for name in requested if name in (_CUDA, _CPU)]
        if not known:
            raise ValueError(f"`providers` must name {_CPU} or {_CUDA}, as Sluice has no other")
        for name, options in requested.items():
            if name not in known:
                warnings.warn(f"Sluice has no {name}", stacklevel=3)
                continue
            try:
                self.session = self._open(name, options)
            except Error as error:
                if name == known[-1]:
                    raise
                warnings.warn(f"running on the CPU, as {name} cannot be used: {error}",
                              stacklevel=3)
            else:
                self._providers = {name: dict(options)}
                self._providers.setdefault(_CPU, {})  # As ONNX Runtime always lists it.
                return

    def run(self, output_names: Sequence[str | _native.DeviceFetch] | None, input_feed: Feeds,
            run_options: RunOptions | None = None) -> list[Any]:
        """The outputs of those names, or all of them."""
        if isinstance(output_names, str):
            raise TypeError("`output_names` must be a list of names, not str")
        fetches = list(output_names or self._output_names)
        cancellation = None if run_options is None else run_options._cancellation
        results: list[Any] = self.session.run(fetches, input_feed, cancellation=cancellation)
        return results

    def get_inputs(self) -> list[NodeArg]:
        return [_describe(name, value) for name, value in self._graph.inputs.items()]

    def get_outputs(self) -> list[NodeArg]:
        return [_describe(name, value) for name, value in self._graph.outputs.items()]

    def get_overridable_initializers(self) -> list[NodeArg]:
        return [_describe(value.name, value) for value in self._graph.defaults]

    def get_modelmeta(self) -> ModelMetadata:
        return self._metadata

    def get_session_options(self) -> SessionOptions:
        return self._options

    def get_providers(self) -> list[str]:
        return list(self._providers)

    def get_provider_options(self) -> dict[str, dict[str, Any]]:
        return dict(self._providers)

    def disable_fallback(self) -> None:
        """A run never moves to another provider."""
