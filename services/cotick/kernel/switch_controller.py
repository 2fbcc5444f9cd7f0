"""An entity's resolution controller while it runs: the requested mode that waits out the dwell time."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from cotick.errors import ModelError, suggestion
from cotick.model.entity import Entity
from cotick.model.ports import Inputs, led_by
from cotick.model.switching import Follow, Mode, Switching, resolutions_in
from cotick_protocol.messages import Switch, Switched
from cotick_protocol.time import BEFORE_START, to_nanoseconds

if TYPE_CHECKING:
    from cotick.kernel.entity_node import EntityNode


@dataclass(eq=False)
class SwitchController:
    entity: EntityNode
    requested_mode: Mode | None = None

    def meet_leader(self, controller: Switching) -> None:
        """Only before the start: then every partition knows the leader's mode, wherever it will run."""
        home = self.entity.home
        if not controller.leader or self.entity.state.tag != BEFORE_START:
            return
        name = controller.leader.partition("/")[0]
        others = {known: node for known, node in home.children.items() if node is not self.entity}
        if name not in others and not home.network.kinds and len(home.network_names) < 2:
            raise ModelError(f"there is no member {name!r} to follow; {suggestion(name, others)}")
        if name != controller.leader or name not in others:
            return
        if not isinstance(leader := others[name].model, Entity):
            raise ModelError(f"{name} is no entity, so it has no mode to follow")
        if isinstance(controller, Follow):
            for theirs in controller.modes:
                leader._checked_mode(resolutions_in(theirs))
            for theirs in () if controller.modes else leader._resolutions:
                self.entity.model._checked_mode(theirs)
        self.requested_mode = controller.on_leader(leader.mode)

    def with_command(self, controller: Switching, inputs: Inputs) -> Inputs:
        """The inputs, and any `Switch` that is due. It comes first, so that anyone else's wins."""
        entity, model = self.entity, self.entity.model
        for notice in inputs[model.x_res]:
            if isinstance(notice, Switched) and notice.entity == f"{entity.home.prefix}{controller.leader}":
                self.requested_mode = controller.on_leader(notice.new) or self.requested_mode
        self.requested_mode = controller.on_public(model.public) or self.requested_mode
        if self.requested_mode is None:
            return inputs
        mode = model._checked_mode(resolutions_in(self.requested_mode))
        free_at = (
            entity.switched_at[0] + to_nanoseconds(controller.least_dwell_s) if entity.switched_at else 0
        )
        if mode != model.mode and free_at > entity.state.tag[0]:
            entity.select_again((free_at, 0))
            return inputs
        self.requested_mode = None
        if mode == model.mode:
            return inputs
        return led_by("x_res", Switch(mode), inputs)
