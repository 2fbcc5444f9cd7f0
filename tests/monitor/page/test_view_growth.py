"""The layout of a network that keeps growing is not made again at every step."""

import cotick
from cotick import Atomic, Network
from cotick.monitor.page.view import layout, writer


class Town(Network):
    kinds = (Atomic,)

    def operate(self, inputs):
        self.add(f"house{int(self.now)}", Atomic())


def test_a_layout_that_is_cut_short_is_made_ever_more_seldom(monkeypatch):
    made = []
    monkeypatch.setattr(layout, "MAX_MEMBERS", 5)
    monkeypatch.setattr(writer, "_MOST_FRAMES", 10)
    monkeypatch.setattr(writer, "layout_of", lambda *given: made.append(1) or layout.layout_of(*given))
    cotick.run(Town(), until=400)
    assert 10 < len(made) < 80
