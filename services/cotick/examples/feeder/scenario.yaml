# A village's line with solar roofs: a power flow and a voltage controller converge at each quarter of an hour.
start: 2024-03-30 00:00 Europe/Berlin
until: 2024-04-01 00:00

model: feeder.py:Feeder

expect:
  - at_end: meter.highest_v < 415
