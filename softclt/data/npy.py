"""An unlabelled `.npy` file, mapped into memory so that it can be larger than memory."""

from pathlib import Path

import numpy as np

from softclt.errors import InputError, require_memory
from softclt.series import Collection, from_array, without_padding


def read_npy(path: Path) -> Collection:
    if path.suffix.lower() != ".npy":
        raise InputError(
            f"{path} is not a .npy file. For archive formats, use data.name and data.root."
        )
    try:
        array = np.lib.format.open_memmap(path, mode="r")
    except ValueError as error:
        raise InputError(f"{path} is cut short, or is not an array of numbers: {error}") from error
    if array.dtype.kind not in "fiub":
        raise InputError(f"{path} holds {array.dtype}, not real numbers.")
    if not array.flags.c_contiguous:
        require_memory(array.nbytes, f"{path}, in Fortran order,", "Save it in C order.")
    return without_padding(from_array(array, path.stem), path.stem)
