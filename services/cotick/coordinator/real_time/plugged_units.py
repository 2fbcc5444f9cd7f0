"""Units that the scenario does not declare, and that join through an entry with `admits`."""

import logging
from dataclasses import replace
from typing import Final

from cotick.coordinator.real_time.device_link import DeviceLink
from cotick.coordinator.real_time.pacer import Pacer
from cotick.errors import InputError
from cotick_protocol.devices import PlugIn
from cotick_protocol.names import name_fault

log = logging.getLogger(__name__)

_MOST_NAMES: Final = 1000  # of one entry's units, present and past


class PluggedUnits:
    def __init__(self, pacer: Pacer) -> None:
        self._pacer = pacer
        self._entries: dict[str, str] = {}  # the entry that has admitted each

    def admit(self, name: str, plug_in: PlugIn) -> DeviceLink:
        """Raises InputError, with the reason, if the unit may not join."""
        pacer = self._pacer
        entry, known = pacer.devices.get(plug_in.entry), pacer.device_links.get(name)
        if fault := name_fault(name):
            raise InputError(fault)
        if name in pacer.devices or self._entries.get(name, plug_in.entry) != plug_in.entry:
            raise InputError(f"the run has a device called {name} already")
        if not (entry and entry.admits):
            raise InputError(f"the scenario has no device {plug_in.entry!r:.80} that `admits` others")
        if known and known.gateway_alive:
            return known  # a second gateway for it is kept out like any other
        links = [pacer.device_links[one] for one, its in self._entries.items() if its == plug_in.entry]
        if sum(one.gateway_alive for one in links) >= entry.admits or len(links) >= _MOST_NAMES:
            raise InputError(f"device {plug_in.entry} admits {entry.admits}, and has no room for another")
        log.info("device %s is plugged in at %.12g s", name, pacer.time())
        self._entries[name] = plug_in.entry
        if known:
            known.bind_to(plug_in.station_id)
        return known or pacer.attach(replace(entry.as_unit(name), station_id=plug_in.station_id))
