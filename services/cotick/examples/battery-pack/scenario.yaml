# A car's battery on a drive: lumped while it is cool, by modules when warm, and cell by cell when hot.
until: 1h
state_period: 10s

entities:
  drive: drive.csv
  pack: pack.py:Pack
  management: pack.py:Management

connections:
  - {from: drive.power, to: pack.demand}
  - {from: pack.hottest, to: management.hottest}
  - {from: management.limit, to: pack.limit}

expect:
  - always: pack.degrees.max < 47
