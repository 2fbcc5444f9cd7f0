"""An entity's resolution controller while it runs: the requested mode, which waits out the dwell time."""

from cotick.errors import ModelError, suggestion
from cotick.kernel.node import Node
from cotick.kernel.structure import ParentNode
from cotick.model.entity import Entity
from cotick.model.ports import Inputs, led_by
from cotick.model.switching import Follow, Mode, Switching, resolutions_in
from cotick_protocol.messages import Switch, Switched
from cotick_protocol.time import BEFORE_START, to_nanoseconds


class SwitchController:
    def __init__(self, entity: Node) -> None:
        assert isinstance(entity.parent, ParentNode)
        self.requested_mode: Mode | None = None
        self._entity, self._network = entity, entity.parent

    def meet_leader(self, policy: Switching) -> None:
        """Only before the start: then every partition knows the leader's mode, wherever it will run."""
        network = self._network
        if not policy.leader or network.state.tag != BEFORE_START:
            return
        name = policy.leader.partition("/")[0]
        if (leader := network.children.get(name)) is None or leader is self._entity:
            if not network.network.kinds and len(network.network_names) < 2:
                others = [other for other in network.children if other != self._entity.name]
                raise ModelError(f"there is no member {name!r} to follow; {suggestion(name, others)}")
            return
        if name != policy.leader:
            return
        if not isinstance(leader.model, Entity):
            raise ModelError(f"{name} is no entity, so it has no mode to follow")
        if isinstance(policy, Follow):
            for theirs in policy.modes:
                leader.check_switch(resolutions_in(theirs))
            for theirs in () if policy.modes else leader.resolutions():
                self._entity.check_switch((theirs,))
        self.requested_mode = policy.on_leader(leader.mode())

    def consult(
        self, policy: Switching, inputs: Inputs, switched_ns: int | None
    ) -> tuple[Inputs, int | None]:
        """The inputs, led by any `Switch` that is due so that anyone else's wins; and when to ask again."""
        entity, model = self._entity, self._entity.model
        for notice in inputs[model.x_res]:
            if (
                isinstance(notice, Switched)
                and notice.entity == f"{self._network.channel.prefix}{policy.leader}"
            ):
                self.requested_mode = policy.on_leader(notice.new) or self.requested_mode
        self.requested_mode = policy.on_public(model.public) or self.requested_mode
        if self.requested_mode is None:
            return inputs, None
        mode = entity.description.checked_mode(resolutions_in(self.requested_mode))
        free_at = 0 if switched_ns is None else switched_ns + to_nanoseconds(policy.least_dwell_s)
        if mode != model.mode and free_at > entity.state.tag[0]:
            return inputs, free_at
        self.requested_mode = None
        return (inputs if mode == model.mode else led_by("x_res", Switch(mode), inputs)), None
