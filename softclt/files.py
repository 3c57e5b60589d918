"""Where files are kept, and how they are written safely."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


def cache_folder(chosen: str | Path | None = None) -> Path:
    """Return `chosen`, or `$SOFTCLT_CACHE`, or the user's cache folder."""
    from platformdirs import user_cache_dir

    return Path(chosen or os.environ.get("SOFTCLT_CACHE") or user_cache_dir("softclt")).expanduser()


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Write so that readers see the old file or the new one, never a part."""
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}.partial")
    try:
        with partial.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
