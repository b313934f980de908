#!/usr/bin/env python3
"""Opens a model's folder with the `safetensors` package and with TensorBoard's own reader.

    python3 -m pip install numpy safetensors tensorboard
    tools/check_training_files.py MODEL_FOLDER
"""

import pathlib
import sys

from safetensors import safe_open
from tensorboard.backend.event_processing import event_accumulator


def show_checkpoint(path: pathlib.Path) -> None:
    with safe_open(str(path), framework="numpy") as file:
        tensors = [file.get_tensor(key) for key in file.keys()]
        print(f"{path.name}: version {file.metadata()['sluice.version']}, {len(tensors)} tensors, "
              f"{sum(tensor.size for tensor in tensors)} elements, "
              f"step {file.get_tensor('global_step')}")


def show_events(folder: pathlib.Path) -> None:
    reader = event_accumulator.EventAccumulator(
        str(folder), size_guidance=event_accumulator.STORE_EVERYTHING_SIZE_GUIDANCE)
    reader.Reload()
    for kind, read in [("scalars", reader.Scalars), ("histograms", reader.Histograms),
                       ("images", reader.Images)]:
        for tag in reader.Tags()[kind]:
            events = read(tag)
            steps = [event.step for event in events]
            if steps != sorted(set(steps)):
                sys.exit(f"{folder}: the steps of {tag} repeat or go back: {steps}")
            last = f", last {events[-1].value:.4g}" if kind == "scalars" and events else ""
            print(f"{folder.name}: {tag}: {len(steps)} {kind}{last}")


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    folder = pathlib.Path(sys.argv[1])
    checkpoints = sorted(folder.glob("checkpoint-*.safetensors"))
    runs = sorted({path.parent for path in folder.rglob("events.out.tfevents.*")})
    if not checkpoints or not runs:
        sys.exit(f"{folder} lacks checkpoints or event files")
    for path in checkpoints:
        show_checkpoint(path)
    for run in runs:
        show_events(run)


if __name__ == "__main__":
    main()
