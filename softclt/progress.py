"""The progress bar that every long job shows."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(label: str, enabled: bool = True) -> Iterator[Callable[..., None]]:
    """Yield `advance(share, note=...)`, where the shares of a whole job add up to 1."""
    if not enabled:
        yield lambda share, **fields: None
        return
    from rich import progress
    from rich.console import Console

    with progress.Progress(
        progress.TextColumn("{task.description:<10}"),
        progress.BarColumn(bar_width=30),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
        progress.TextColumn("{task.fields[note]}"),
        console=Console(stderr=True),
        refresh_per_second=4,
    ) as bar:
        task = bar.add_task(label, total=1, note="")
        yield lambda share, **fields: bar.update(task, advance=share, **fields)
        bar.update(task, completed=1)
