"""Makes the manifest of a new run, and checks that an earlier run can go on with today's scenario."""

import secrets
from typing import Any

from cotick import hash_seed
from cotick.errors import InputError
from cotick.launch.hosting import Hosting
from cotick.runs.folder import Manifest
from cotick.scenario import Scenario, load_scenario
from cotick.scenario.fingerprint import RELEASE, differences, fingerprint
from cotick_protocol.frames import Settings
from cotick_protocol.names import name_fault


def new_manifest(
    scenario: Scenario, where: Hosting, name: str | None = None, until_ns: int | None = None, **settings: Any
) -> Manifest:
    """Whatever is None is as the scenario has it."""
    # On a shared broker, two runs of one scenario must not meet.
    name = name or (f"{scenario.name[:150]}-{secrets.token_hex(3)}" if where.broker else scenario.name)
    if fault := name_fault(name):
        raise InputError(f"{name!r} cannot name a run: {fault}")
    settings["until_ns"] = until_ns
    if calendar := scenario.project.calendar:
        settings |= {"start": calendar.start.isoformat(), "zone": calendar.place}
    return Manifest(
        id=secrets.token_hex(8),
        name=name,
        scenario=scenario.reference,
        overrides=tuple(scenario.overrides),
        fingerprint=fingerprint(scenario),
        hash_seed=hash_seed.of_run(in_this_process=where.in_process),
        placement={} if where.in_process else None,
        broker=where.broker_url,
        **scenario.settings._asdict()
        | scenario.real_time
        | {key: value for key, value in settings.items() if value is not None},
    )


def unchanged_scenario(stored: Manifest, reference: str | None) -> Scenario:
    """The scenario of an earlier run, which can go on only with the code that it began with."""
    if not (reference or stored.scenario):
        raise InputError("this run was started from a Python object, which cannot be made again")
    scenario = load_scenario(reference or stored.scenario, stored.overrides)
    check_same_run(stored, stored.model_copy(update={"fingerprint": fingerprint(scenario)}))
    stored.scenario = scenario.reference
    return scenario


def check_same_run(stored: Manifest, wanted: Manifest, *, partial: bool = True) -> None:
    """`partial`: the model has not been built, so some of its data files may be unknown yet."""
    settings = ("name", "overrides", *Settings._fields, *([] if stored.hash_seed is None else ["hash_seed"]))
    changes = [differences(stored.fingerprint | RELEASE, wanted.fingerprint, partial=partial)] + [
        f"{name} was {getattr(stored, name)!r}, and is {getattr(wanted, name)!r}"
        for name in settings
        if getattr(stored, name) != getattr(wanted, name)
    ]
    if any(changes):
        raise InputError(f"cannot go on with the earlier run: {'; '.join(filter(None, changes))}")
