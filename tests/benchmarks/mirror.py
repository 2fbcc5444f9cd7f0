"""The real-time benchmark's probe: a model that notes when it sees each CAM, and answers it at once."""

import time
from dataclasses import replace

from cotick import Atomic, Input, Output
from cotick.library.v2x import VehicleState


class Mirror(Atomic):
    heard = Input[VehicleState]()
    answer = Output[VehicleState]()

    station_id: int
    notes_times: bool = True  # they are of the wall clock, so a replay would have another digest
    seen_at: dict[int, float] = {}  # by the number that a CAM carries as its altitude, in centimetres
    waiting: tuple[VehicleState, ...] = ()

    def external(self, elapsed, inputs):
        for cam in inputs[self.heard]:
            if self.notes_times:
                self.seen_at[round(100 * cam.altitude_m)] = time.monotonic()
            self.waiting += (replace(cam, station_id=self.station_id),)
        self.hold(0)

    def output(self):
        return map(self.answer, self.waiting)

    def internal(self):
        self.waiting = ()
