"""An exception in a model, with who, when, and the modeller's own part of the traceback."""

import traceback
from pathlib import Path
from typing import Final

from cotick.errors import ModelError, RunError
from cotick_protocol.frames import Failure
from cotick_protocol.time import Tag, to_seconds

# `sys.exit` in a model is its failure too; only the user's Ctrl-C is not.
MODEL_EXCEPTIONS: Final = (Exception, SystemExit)

_FRAMEWORK: Final = tuple(
    str(Path(__file__).parents[1] / name)
    for name in ("audit", "kernel", "model", "probes", "study", "values")
)


class ModelFailedError(RunError):
    def __init__(self, failure: Failure) -> None:
        when = to_seconds(failure.tag[0])
        super().__init__(f"{failure.model} failed at {when:.12g} s: {failure.error}")
        self.failure = failure


def blame(path: str, tag: Tag, error: BaseException) -> ModelFailedError:
    """The failure to raise. The innermost model to be blamed stays the one named."""
    if isinstance(error, ModelFailedError):
        return error
    report = traceback.TracebackException.from_exception(error)
    own_frames = [frame for frame in report.stack if not frame.filename.startswith(_FRAMEWORK)]
    # With no frame of the modeller's, the error is a broken rule, which needs none, or else our own.
    if own_frames or isinstance(error, ModelError):
        report.stack = traceback.StackSummary.from_list(own_frames)
    summary = str(error) if isinstance(error, ModelError) else f"{type(error).__name__}: {error}"
    failed = ModelFailedError(Failure(path, tag, summary, "".join(report.format()) if report.stack else ""))
    failed.__cause__ = error
    return failed


class Blaming:
    """Within it, a model's exception is raised as its failure. The two loops of a tag use `blame` itself."""

    def __init__(self, path: str, tag: Tag) -> None:
        self._path, self._tag = path, tag

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, stack: object) -> None:
        if isinstance(error, MODEL_EXCEPTIONS):
            raise blame(self._path, self._tag, error)
