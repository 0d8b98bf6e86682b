"""Shows how far a long call has come."""

import contextlib
import sys
from collections.abc import Iterator

from layerscope_engine.base.progress import Progress


@contextlib.contextmanager
def reporting(progress: Progress | bool) -> Iterator[Progress]:
    """The caller's function, or for True a bar that appears once the work has taken a while and goes when it ends."""
    in_notebook = "ipykernel" in sys.modules
    if callable(progress) or not (progress and (in_notebook or sys.stderr.isatty())):
        yield progress if callable(progress) else lambda *_: None
        return
    from tqdm import tqdm

    layout = "{desc} {percentage:3.0f}%|{bar}| {elapsed}"
    stream = sys.stdout if in_notebook else sys.stderr  # A notebook shows stderr as a warning.
    with tqdm(delay=2, leave=False, file=stream, bar_format=layout, miniters=0) as bar:

        def show(done: int, total: int, label: str) -> None:
            bar.total = total
            bar.set_description_str(label, refresh=False)
            bar.update(done - bar.n)

        yield show
