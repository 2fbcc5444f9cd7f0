# A depot on the night that the clocks go forward.
model: depot.py:Depot
until: 700

expect:
  - {name: little power, always: store.cold.power_kw < 50}
  - {name: some power, at_end: store.cold.power_kw > 0}
