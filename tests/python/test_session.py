"""Runs, how they are stopped, and a session's files."""

import ctypes
import html
import os
import re
import signal
import threading
import time

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import sluice


def test_results_take_the_form_of_the_fetches(graph, session, x):
    count = graph.variable("count", 0)
    step = sluice.group([sluice.assign_add(count, 1)])
    fetches = {"a": [x + 1, ("x", step)], "none": []}
    assert session.run(fetches, {"x": [1]}) == {"a": [2, (1, None)], "none": []}
    assert session.run(count, targets=[step.name]) == 1


def test_checks_run_nothing(session, x):
    assert session.required_feeds(x + 1) == [x]
    assert session.required_feeds(x + 1, {x: [1]}) == []
    with pytest.raises(sluice.Error, match="missing-feed"):
        session.check(x + 1)


class Spin:
    """A run that sets a variable, and ends only if its limit is small."""

    def __init__(self):
        graph = sluice.Graph()
        self.limit = graph.placeholder("limit", sluice.f64, [])
        self.count = graph.variable("count", 0, [], sluice.f64)
        with sluice.control_dependencies([sluice.print_values("started", [self.limit])]):
            self.step = sluice.assign(self.count, sluice.while_loop(
                self.count, lambda n: n < self.limit, lambda n: n + 1))
        self.started = threading.Semaphore(0)
        self.session = sluice.Session(graph, threads=1, print=lambda line: self.started.release())

    def run(self, limit=np.inf, **options):
        return self.session.run(self.step, {self.limit: limit}, **{"timeout": 60, **options})

    def meanwhile(self, *actions):
        """Another thread does each, a little after a run has started: so that must free the GIL."""
        def act():
            for action in actions:
                self.started.acquire()
                time.sleep(0.05)
                action()

        threading.Thread(target=act).start()


def interrupt():
    os.kill(os.getpid(), signal.SIGINT)


@pytest.fixture
def handle_interrupt():
    # A test runner may have been told to ignore it.
    outer = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield lambda handler: signal.signal(signal.SIGINT, handler)
    signal.signal(signal.SIGINT, outer)


def test_ctrl_c_cancels_a_run(handle_interrupt):
    spin = Spin()
    for options in ({}, {"cancellation": sluice.Cancellation()}):
        spin.meanwhile(interrupt)
        with pytest.raises(KeyboardInterrupt) as raised:
            spin.run(**options)
        assert raised.value.__context__ is None  # It did not meet its deadline first.
    assert spin.session.get(spin.count) == 0
    assert spin.run(3) == 3
    with pytest.raises(KeyboardInterrupt):
        interrupt()
        time.sleep(60)


def test_a_run_goes_on_if_the_handler_lets_it(handle_interrupt):
    spin, cancellation, signals = Spin(), sluice.Cancellation(), []
    handle_interrupt(lambda number, _: signals.append(number))
    spin.meanwhile(interrupt, cancellation.cancel)
    with pytest.raises(sluice.Error) as raised:
        spin.run(cancellation=cancellation)
    assert (raised.value.code, signals) == ("cancelled", [signal.SIGINT])
    assert cancellation.is_cancelled


def test_a_timeout():
    with pytest.raises(sluice.Error) as raised:
        Spin().run(timeout=0.05)
    assert raised.value.code == "deadline-exceeded"


def test_threads_share_a_session(graph, session):
    count = graph.variable("count", 0)
    step = sluice.assign_add(count, 1)
    threads = [threading.Thread(target=lambda: [session.run(step) for _ in range(200)])
               for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert session.get(count) == 800


@pytest.fixture
def weight(graph, session, x):
    weight = graph.variable("weight", 1.0)
    graph.add_signature("scale", {"in": x}, {"out": x * weight})
    session.set(weight, 3)
    return weight


def test_saving(session, weight, tmp_path):
    path = tmp_path / "model.sluice"
    sluice.save(session, path)
    assert os.path.dirname(__file__).encode() not in path.read_bytes()
    for loaded in (sluice.load(path), sluice.load(path.read_bytes())):
        assert (loaded.signatures, list(loaded.inputs)) == (["scale"], ["in"])
        assert sluice.Session(loaded).run(loaded.outputs, {"in": [2]}) == {"out": 6}
        with pytest.raises(sluice.Error, match="conftest.py:"):
            sluice.Session(loaded).run("out")


def test_checkpoints(graph, session, weight, tmp_path):
    folder = sluice.CheckpointFolder(tmp_path, keep=2)
    files = [folder.save(session, step) for step in range(3)]
    assert folder.checkpoints() == {1: files[1], 2: files[2]}
    other = sluice.Session(graph)
    assert sluice.restore_checkpoint(other, tmp_path, skip=["weight"]).untouched == ["weight"]
    assert sluice.restore_checkpoint(other, tmp_path).file == files[2]
    assert other.get(weight) == 3


def test_compiling(session, weight, x, tmp_path):
    sluice.compile(session, tmp_path / "libmodel.so", shapes={x: [2]})
    assert "model_scale(" in (tmp_path / "model.h").read_text()
    assert ctypes.CDLL(str(tmp_path / "libmodel.so")).model_scale


def test_fine_tuning_keeps_the_names(graph, x, tmp_path):
    (x * graph.constant([2.0, 3.0])).named("y")
    thawed = sluice.unfreeze(graph, lambda name: name.startswith("constant"))
    assert len(thawed.trainable_variables()) == 1
    assert_array_equal(sluice.Session(thawed).run("y", {"x": [1, 1]}), [2, 3])


def test_the_notebooks_picture_keeps_names_as_text(graph):
    graph.placeholder('"></iframe><script>alert(1)</script>', sluice.f32, [])
    page = re.fullmatch(r'<iframe sandbox="allow-scripts" [^<>]* srcdoc="([^"<>]*)"></iframe>',
                        graph._repr_html_())[1]
    assert html.unescape(page) == graph.to_html()
    assert "<script>alert" not in graph.to_html()


def test_a_cache_that_is_kept_grows_in_place_and_any_other_fetch_is_the_callers_own():
    graph = sluice.Graph()
    past = graph.placeholder("past", sluice.f32, [2, None, 8])
    row = graph.placeholder("row", sluice.f32, [2, 1, 8])
    present = sluice.concat([past, row], 1)
    session = sluice.Session(graph)
    expected = np.random.default_rng(0).random((2, 50, 8), np.float32)
    caches = [expected[:, :40]]
    for length in range(40, 50):
        feeds = {past: caches[-1], row: expected[:, length:length + 1]}
        caches.append(session.run(sluice.kept_on_device(present), feeds))
    for cache in caches:
        assert_array_equal(cache, expected[:, :cache.shape[1]])
    assert np.shares_memory(caches[1], caches[-1])
    assert not caches[-1].flags.writeable
    # A view of a cache is an array like any other.
    ordinary = session.run(present, {past: caches[-1][:, :45], row: expected[:, 45:46]})
    assert_array_equal(ordinary, expected[:, :46])
    assert ordinary.flags.writeable
    assert ordinary.flags.c_contiguous
