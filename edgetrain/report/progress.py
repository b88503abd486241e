"""The progress bar, on standard error and only on a terminal."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int, float], None] | None]:
    """Yields a function to call with a job's name, steps done, all steps and loss."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TextColumn("loss {task.fields[loss]:.4f}"),
        progress.TimeRemainingColumn(compact=True),
        progress.TextColumn("left"),
    )
    with progress.Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
    ) as bar:

        def show(name: str, done: int, steps: int, loss: float) -> None:
            if [task.description for task in bar.tasks] != [name]:
                for task in bar.task_ids:
                    bar.remove_task(task)
                bar.add_task(name, total=steps, completed=done, loss=loss)
            bar.update(bar.task_ids[0], completed=done, loss=loss)

        yield show


def counted(steps: range) -> Iterable[int]:
    """The same steps, with a bar for work that has no loss to show."""
    from rich.console import Console
    from rich.progress import track

    hidden = not sys.stderr.isatty()
    return track(steps, "Running", console=Console(stderr=True), transient=True, disable=hidden)
