"""The error for stored state that passes its checksum, and still cannot be used."""

import contextlib
import logging
from collections.abc import Iterator
from typing import Final

from cotick.errors import CotickError, RunError
from cotick.values.snapshot import UnsavableError
from cotick_protocol.codec import UNUSABLE_CONTENT

log = logging.getLogger(__name__)

REPLAY: Final = "`cotick replay` can run the record again from its start"
BRANCH_WITHOUT: Final = "delete the parent's folder `checkpoints`, and fork again"


@contextlib.contextmanager
def restoring(what: object, remedy: str = REPLAY, failure: type[CotickError] = RunError) -> Iterator[None]:
    try:
        yield
    except UnsavableError as error:
        raise failure(f"{error}; {remedy}") from None
    except UNUSABLE_CONTENT as error:
        log.debug("%s was not usable", what, exc_info=True)
        raise failure(f"this version of cotick cannot read {what} ({error!r:.120}); {remedy}") from None
