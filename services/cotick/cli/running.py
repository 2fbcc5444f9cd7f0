"""The commands that run models."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

from cotick import hash_seed
from cotick.cli import options as o
from cotick.cli import page
from cotick.cli.groups import Destination, Display, Experiment, Login, Monitoring, Recovery
from cotick.cli.hosting import HostProcess
from cotick.collector import skip_collections_at_exit
from cotick.errors import InputError, RunError
from cotick.monitor import logs

if TYPE_CHECKING:
    from cotick.bus.forks import ForkServer
    from cotick.cli.terminal import Terminal

MovedScenario = Annotated[
    str | None, o.option("--scenario", "Where the scenario is now, if it has moved.", "SCENARIO")
]
Claims = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[ENTITY]...",
        envvar="COTICK_ENTITIES",
        help="Entities, networks of them, or placement groups.",
    ),
]
HostName = Annotated[
    str | None, o.option("--name", "The host's name; by default, its first entity's.", "NAME")
]
Restartable = Annotated[
    bool, o.option("--restartable", "For containers: SIGTERM leaves the hosts waiting for the next start.")
]


def run(
    scenario: o.Scenario,
    *,
    experiment: Experiment,
    destination: Destination,
    display: Display,
    junit: o.Junit = None,
    ui: page.Ui = False,
    address: page.Address,
    paused: page.Paused = False,
    in_process: o.InProcess = False,
    hosts: o.Hosts = None,
    private_broker: o.PrivateBroker = o.BrokerKind.AUTO,
    broker: o.BrokerUrl = None,
    name: o.RunName = None,
    login: Login,
    recovery: Recovery,
) -> None:
    """Run a scenario: a broker, a coordinator and a process for each entity."""
    began_at = time.monotonic()
    forks = None if in_process else _started_fork_server()
    terminal = _terminal(display, began_at)
    from cotick.cli.report import junit_cases
    from cotick.launch.hosting import Hosting
    from cotick.launch.launcher import Launcher
    from cotick.runs.junit import junit_report
    from cotick.scenario import load_scenario

    with junit_report(junit, scenario) as cases:
        if paused and in_process and not (ui or broker):
            raise InputError("nothing could continue this --paused run; add --ui, or drop --in-process")
        where = Hosting(
            in_process=in_process,
            hosts=o.host_count(hosts, in_process=in_process),
            broker=login.at(broker) if broker else None,
            private_broker=private_broker.value,
            policy=recovery.policy(),
            forks=forks,
        )
        loaded = load_scenario(scenario, experiment.overrides or ())
        manifest = experiment.manifest(loaded, where, name)
        if ui:
            page.suit_watching(manifest, may_pace=experiment.pace is None and not loaded.devices)
        launcher = Launcher(loaded, manifest, where, terminal.began_at)
        launcher.listener = address.open() if ui else None
        if paused:
            from cotick.simulation.commands import Pause

            launcher.simulation.submit(Pause())

        def go() -> dict[str, Any]:
            summary = launcher.run(destination.out, overwrite=destination.force)
            cases.extend(junit_cases(summary))
            return summary

        terminal.watch(launcher, go)
        if not loaded.has_own_code:  # the library's models close their files
            skip_collections_at_exit()


def coordinator(
    scenario: o.Scenario,
    *,
    broker: o.RequiredBrokerUrl,
    name: o.RequiredRunName,
    experiment: Experiment,
    destination: Destination,
    display: Display,
    hosts: o.Hosts = None,
    restartable: Restartable = False,
    login: Login,
    recovery: Recovery,
) -> None:
    """Run the coordinator alone. If `--out` holds an unfinished run, it resumes that."""
    terminal = _terminal(display)
    from cotick.launch.hosting import Hosting
    from cotick.launch.launcher import Launcher
    from cotick.launch.manifests import check_same_run
    from cotick.runs.folder import RunFolder
    from cotick.scenario import load_scenario

    where = Hosting(
        hosts=o.host_count(hosts),
        start_hosts=False,
        restartable=restartable,
        broker=login.at(broker),
        policy=recovery.policy(),
    )
    loaded = load_scenario(scenario, experiment.overrides or ())
    manifest = experiment.manifest(loaded, where, name)
    earlier = RunFolder(destination.out) if destination.out and not destination.force else None
    if earlier and ((unfinished := earlier.unfinished()) or (restartable and earlier.manifest_file.exists())):
        stored = earlier.read_manifest()
        check_same_run(stored, manifest)
        launcher = Launcher(loaded, stored, where, terminal.began_at)
        terminal.watch(launcher, lambda: launcher.resume(earlier) if unfinished else launcher.recall(earlier))
    else:
        launcher = Launcher(loaded, manifest, where, terminal.began_at)
        terminal.watch(launcher, lambda: launcher.run(destination.out, overwrite=destination.force))


def entity(
    scenario: o.Scenario,
    entities: Claims = None,
    *,
    broker: o.RequiredBrokerUrl,
    run: o.RequiredRunName,
    name: HostName = None,
    overrides: o.Overrides = None,
    login: Login,
    patience: o.Patience = "10min",
    monitoring: Monitoring,
) -> None:
    """Host entities. The coordinator may start before or after. With no entity, be a spare host."""
    from cotick.host.service import hosting
    from cotick.scenario import load_scenario

    if not (name := name or (entities or [""])[0].replace("/", ".")):
        raise InputError("name the entities to host, or give a spare host a --name")
    process = HostProcess(
        name, login.at(broker), o.topics_of(run), o.limit_s("--patience", patience), monitoring
    )
    status, reason = process.serve(hosting(load_scenario(scenario, overrides or ()), entities or ()))
    if status == "failed":
        end_with_failed_run(reason)


def end_with_failed_run(reason: str) -> NoReturn:
    if logs.is_supervised():  # the coordinator gives the reason, on the same stream
        raise typer.Exit(1)
    raise RunError(f"the run has failed: {reason}")


def resume(
    folder: o.Folder,
    *,
    scenario: MovedScenario = None,
    display: Display,
    private_broker: o.PrivateBroker = o.BrokerKind.AUTO,
    broker: o.BrokerUrl = None,
    login: Login,
    recovery: Recovery,
) -> None:
    """Finish a run that was stopped or killed, with new hosts on this machine."""
    from cotick.runs.folder import RunFolder

    _adopt_hash_seed(folder)
    stored, began_at = RunFolder(folder), time.monotonic()
    manifest = stored.read_manifest()
    forks = _started_fork_server() if manifest.placement != {} else None
    terminal = _terminal(display, began_at)
    from cotick.launch.hosting import Hosting
    from cotick.launch.launcher import Launcher
    from cotick.launch.manifests import unchanged_scenario

    where = Hosting(
        broker=login.at(broker) if broker else None,
        private_broker=private_broker.value,
        policy=recovery.policy(),
        forks=forks,
    )
    launcher = Launcher(unchanged_scenario(manifest, scenario), manifest, where, terminal.began_at)
    terminal.watch(launcher, lambda: launcher.resume(stored))


def replay(
    folder: o.Folder,
    *,
    scenario: MovedScenario = None,
    until: o.Until = None,
    overrides: o.Overrides = None,
    destination: Destination,
    display: Display,
) -> None:
    """Run a stored run again in this process, with the outside input that it had."""
    _adopt_hash_seed(folder)
    terminal = _terminal(display)
    from cotick.launch.replay import Replayer
    from cotick.runs.folder import RunFolder

    stored = RunFolder(folder)
    until_ns = o.nanoseconds("--until", until, stored.read_manifest().calendar) if until else None
    replayer = Replayer(stored, scenario, overrides or (), until_ns, terminal.began_at)
    terminal.watch(replayer, lambda: replayer.run(destination.out, overwrite=destination.force))


def fork(
    folder: o.Folder,
    *,
    at: Annotated[str, typer.Option("--at", metavar="TIME", help="When the branch leaves its parent.")],
    overrides: Annotated[
        list[str] | None, o.flag("--set", "Set a field from then on, such as tap.litres=0.", "PATH=VALUE")
    ] = None,
    seed: Annotated[int | None, o.flag("--seed", "Reseed every random stream from then on.", "N")] = None,
    until: o.Until = None,
    scenario: MovedScenario = None,
    destination: Destination,
    display: Display,
    in_process: o.InProcess = False,
    hosts: o.Hosts = None,
    private_broker: o.PrivateBroker = o.BrokerKind.AUTO,
    recovery: Recovery,
) -> None:
    """Start a new run from any time of a stored one. By default it uses hosts if its parent did."""
    _adopt_hash_seed(folder)
    terminal = _terminal(display)
    from cotick.launch.branch import Brancher, Fork
    from cotick.launch.hosting import Hosting
    from cotick.launch.manifests import unchanged_scenario
    from cotick.runs.folder import RunFolder

    parent = RunFolder(folder)
    stored = parent.read_manifest()
    loaded = unchanged_scenario(stored, scenario)
    until_ns = None if until is None else o.nanoseconds("--until", until, stored.calendar)
    needs_suppliers = any(loaded.commands.values()) and (bool(overrides) or seed is not None)
    where = Hosting(
        in_process=in_process or not (hosts or stored.placement or needs_suppliers),
        hosts=o.host_count(hosts, in_process=in_process)
        or len({*(stored.placement or {}).values()} - loaded.commands.keys())
        or None,
        private_broker=private_broker.value,
        policy=recovery.policy(),
    )
    leaving = Fork(parent, o.nanoseconds("--at", at, stored.calendar), overrides or (), seed, until_ns)
    brancher = Brancher(loaded, leaving, where, terminal.began_at)
    terminal.watch(brancher, lambda: brancher.run(destination.out, overwrite=destination.force))


def _adopt_hash_seed(folder: Path) -> None:
    from cotick.runs.folder import RunFolder

    hash_seed.adopt_stored(RunFolder(folder).read_manifest().hash_seed)


def _started_fork_server() -> "ForkServer":
    """Call this before any of the user's code is loaded."""
    from cotick.bus.forks import ForkServer

    # These are most of what both this process and the server need.
    from cotick.host import service  # noqa: F401
    from cotick.monitor import monitor  # noqa: F401

    forks = ForkServer()
    if hash_seed.is_inheritable():
        forks.start_as_fork()
    return forks


def _terminal(display: Display, began_at: float | None = None) -> "Terminal":
    began_at = began_at or time.monotonic()  # the imports are a part of the set-up
    from cotick.cli.terminal import Terminal

    return Terminal(began_at, display.start("coordinator"), as_json=display.json)
