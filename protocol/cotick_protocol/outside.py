"""What any MQTT client may send to a run, as JSON or msgpack, and what the run answers."""

import math
import re
from typing import Annotated, Any, Final, Literal, TypeVar

import pydantic_core
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from cotick_protocol.codec import CodecError, unpack
from cotick_protocol.envelope import OversizedError
from cotick_protocol.messages import Message

MAX_INPUT_BYTES: Final = 256 * 1024
MAX_INPUT_DEPTH: Final = 32
MAX_TOPIC_LENGTH: Final = 4096

# A broker may drop a client that publishes on a topic with one of these.
_NOT_IN_TOPIC: Final = re.compile(r"[+#\x00-\x1f\x7f-\x9f\ud800-\udfff\ufdd0-\ufdef\ufffe\uffff]")

_Text = Annotated[str, Field(min_length=1, max_length=4096, pattern=r"^[^\x00-\x1f\x7f]*$")]
_Seconds = Annotated[float, Field(ge=0, le=1e12)]
_Id = Annotated[str, Field(pattern=r"^[0-9A-Za-z_-]{1,64}$")]


class _Form(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


Form = TypeVar("Form", bound=_Form)


class SwitchForm(_Form):
    """On x_res and x_nres. The mode alone, as a name or a list of names, will do too."""

    mode: _Text | Annotated[tuple[_Text, ...], Field(min_length=1, max_length=1000)]

    @model_validator(mode="before")
    @classmethod
    def _from_mode_alone(cls, data: Any) -> Any:
        return data if isinstance(data, dict) else {"mode": data}


class MessageForm(_Form):
    """On an inbox. An array of the eight fields will do too. It is sent when it arrives."""

    id: Annotated[int, Field(ge=0, lt=2**63)] | None = None
    sender: _Text = "outside"
    receiver: _Text | None = Field(None, description="A full path. By default, the topic's entity.")
    type: _Text
    content: Any = None
    send_time: float | None = Field(None, description="Ignored: the run's clock says when it was sent.")
    valid_time: _Seconds | None = None
    transit_time: _Seconds = 0.0

    @model_validator(mode="before")
    @classmethod
    def _from_tuple(cls, data: Any) -> Any:
        is_tuple = isinstance(data, list | tuple) and len(data) == len(Message._fields)
        return dict(zip(Message._fields, data, strict=True)) if is_tuple else data


class Command(_Form):
    """On `control`. With an `id`, it is answered on `reply/<id>`."""

    command: Literal[
        "status",
        "pause",
        "continue",
        "stop",
        "switch",
        "hold",
        "release",
        "step",
        "pace",
        "advance",
        "feed",
        "send",
        "read",
        "outputs",
        "move",
    ]
    id: _Id | None = None
    entity: _Text | None = None
    mode: Annotated[tuple[_Text, ...], Field(max_length=1000)] = ()
    host: _Text | None = None
    seconds: _Seconds = 0.0
    pace: Annotated[float, Field(ge=0, le=1e9)] | None = None
    by: Annotated[_Text, Field(max_length=64, description="Who gives it, for the timeline.")] = "a client"
    until_ns: Annotated[int, Field(ge=0, description="For `advance`, in place of `seconds`.")] | None = None
    values: dict[_Text, Any] = Field({}, max_length=1000, description="For `feed`: by `member.port`.")
    message: MessageForm | None = Field(None, description="For `send`.")
    names: tuple[_Text, ...] = Field((), max_length=1000, description="For `read`: members, or `/` for all.")
    whole_arrays: bool = Field(False, description="For `read`: large arrays come with their values.")
    port: _Text | None = Field(None, description="For `outputs`: `member.port`.")
    cursor: int = Field(0, ge=0, lt=2**63, description="For `outputs`: that of the last answer.")


class Look(_Form):
    """On `look`. It is answered on `view/<id>/<part>/<parts>`."""

    id: _Id
    since: Annotated[str, Field(max_length=64, description="The cursor of the last answer.")] = ""


class Reply(_Form):
    time: float
    error: str | None = None


class Progress(Reply):
    """The answer to a driver's command, once all its immediate effects have happened."""

    time_ns: int
    next_ns: int | None = Field(None, description="When something is next due.")
    until_ns: int | None = None
    paused: bool = False
    state: dict[str, dict[str, Any]] = Field({}, description="For `read`: entities' fields, by path.")
    properties: dict[str, dict[str, Any]] = Field({}, description="For `read`: by the network's path.")
    events: list[tuple[float, Any]] = Field([], description="For `outputs`: each one's time and value.")
    cursor: int = 0
    is_all: bool = Field(True, description="For `outputs`: false if the cursor has more after it.")


class Notice(_Form):
    """On y_res and y_nres."""

    entity: str
    old: tuple[str, ...]
    new: tuple[str, ...]
    time: float


class _Answer(_Form):
    model_config = ConfigDict(extra="ignore")


class _Wait(_Answer):
    host: str
    reason: str
    for_s: float
    whereabouts: str = ""


class _Host(_Answer):
    name: str
    pid: int | None
    state: str
    entities: tuple[str, ...]


class Status(_Answer):
    """On `status`: what a reader can count on. The coordinator may say more."""

    run: str
    state: str
    time: float
    until: float | None
    waiting_for: tuple[_Wait, ...]
    hosts: tuple[_Host, ...]
    modes: dict[str, tuple[str, ...]]
    refused: dict[str, int]


def is_answer(form: type[Reply | Status], payload: bytes) -> bool:
    try:
        form.model_validate_json(payload, strict=True)
    except ValidationError:
        return False
    return True


def check_topic(topic: str) -> None:
    """Refuses a topic that could not be answered on."""
    if len(topic) > MAX_TOPIC_LENGTH:
        raise OversizedError(f"a topic of {len(topic)} characters is over the limit of {MAX_TOPIC_LENGTH}")
    if found := _NOT_IN_TOPIC.search(topic):
        raise CodecError(f"a topic cannot contain {found.group()!r}")


def read_form(form: type[Form], payload: bytes) -> Form:
    if len(payload) > MAX_INPUT_BYTES:
        raise OversizedError(f"{len(payload)} bytes are over the limit of {MAX_INPUT_BYTES}")
    # A msgpack map, array or text never begins with an ASCII byte, and JSON always does.
    if payload[:1].isascii():
        try:
            data = pydantic_core.from_json(payload, allow_inf_nan=False)
        except ValueError as error:
            raise CodecError(f"not JSON: {error}") from None
    else:
        data = unpack(payload, simple=True)
    check_data(data)
    try:
        return form.model_validate(data)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        raise CodecError(
            f"{'.'.join(map(str, first['loc'][:1])) or 'payload'!r:.80}: {first['msg']}"
        ) from None


class _Identified(_Form):
    model_config = ConfigDict(extra="ignore")

    id: _Id


def id_in(payload: bytes) -> str | None:
    """The id of a command that is malformed in another way."""
    try:
        return read_form(_Identified, payload).id
    except CodecError:
        return None


def check_data(data: Any) -> None:
    """Only what the journal, the record and any reader of JSON can take."""
    level = [data]
    for depth in range(MAX_INPUT_DEPTH + 1):
        deeper: list[Any] = []
        for item in level:
            if not isinstance(item, dict | list | tuple):
                _check_scalar(item)
            elif depth == MAX_INPUT_DEPTH:
                raise CodecError(f"nested more than {MAX_INPUT_DEPTH} deep")
            elif not isinstance(item, dict):
                deeper += item
            elif all(isinstance(key, str) for key in item):
                deeper += item.values()
            else:
                raise CodecError("a key is not text")
        if not (level := deeper):
            return


def _check_scalar(item: Any) -> None:
    if isinstance(item, int):
        if not -(2**63) <= item < 2**64:
            raise CodecError("an integer does not fit in 64 bits")
    elif isinstance(item, float):
        if not math.isfinite(item):
            raise CodecError("a number is not finite")
    elif not isinstance(item, str | bytes | None):
        raise CodecError(f"a {type(item).__name__} is not plain data")
