"""Finds the line of the user's program that is defining a node."""

import itertools
import linecache
import sys
from types import CodeType, FrameType

from sluice import _native

_MAX_FRAMES = 48
_MAX_KEPT = 4096

# A loop makes most of its nodes from a few stacks, which then share their sites. An entry holds its
# code objects, so that no others can take their ids.
_kept: dict[tuple[tuple[int, int], ...], tuple[_native._Site, list[CodeType]]] = {}


def _users_frames() -> list[FrameType]:
    """Innermost first, and no further out than the script or the notebook's cell."""
    frames: list[FrameType] = []
    frame: FrameType | None = sys._getframe()
    while frame is not None and len(frames) < _MAX_FRAMES:
        code, module = frame.f_code, frame.f_globals.get("__name__")
        if module != __name__ and not code.co_filename.startswith("<frozen "):
            frames.append(frame)
        if module == "__main__" and code.co_name == "<module>":
            break
        frame = frame.f_back
    return frames


def _encodable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


def _place(frame: FrameType) -> tuple[str, str, int, int]:
    code = frame.f_code
    # There is a position for each two bytes of the code.
    line, _, column, _ = next(itertools.islice(code.co_positions(), frame.f_lasti // 2, None))
    return (_encodable(code.co_qualname), _encodable(code.co_filename), line or 0,
            0 if column is None else column + 1)


def _site_of(frames: list[FrameType]) -> _native._Site:
    if not frames:
        return _native._Site([], "")
    places = [_place(frame) for frame in frames]
    file = frames[0].f_code.co_filename
    excerpt = linecache.getline(file, places[0][2], frames[0].f_globals)
    return _native._Site(places, _encodable(excerpt.rstrip()))


def current_site() -> _native._Site:
    frames = _users_frames()
    key = tuple([(id(frame.f_code), frame.f_lasti) for frame in frames])
    entry = _kept.get(key)
    if entry is None:
        if len(_kept) >= _MAX_KEPT:
            _kept.clear()
        entry = _kept[key] = _site_of(frames), [frame.f_code for frame in frames]
    return entry[0]
