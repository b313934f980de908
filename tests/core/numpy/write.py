"""Writes the files in this folder, so that the readers are held against NumPy's own output."""

import pathlib
import zipfile

import numpy as np

folder = pathlib.Path(__file__).parent
counting = np.arange(24).reshape(2, 3, 4)
np.save(folder / "plain.npy", counting.astype("<f4"))
np.save(folder / "big_endian_fortran.npy", np.asfortranarray(counting.astype(">i2")))
np.savez_compressed(folder / "compressed.npz", **{"a/b:0": counting.astype("f2"), "flag": True})

# As macOS packs files by hand.
with zipfile.ZipFile(folder / "compressed.npz", "a") as archive:
    for clutter in [".DS_Store", "__MACOSX/", "__MACOSX/._flag.npy"]:
        archive.writestr(clutter, "")
