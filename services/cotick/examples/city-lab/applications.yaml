# What three V2X applications gain. Each is in no vehicle, until a sweep or `--set` gives it a share.
model: streets.py:Streets
until: 660s

params:
  configuration: {name: streets.sumocfg, lanes: 1, cars_per_hour: 250, demand_s: 240}
  districts: 1
  lab:
    junctions: [A0, B0, C0]
    origin: {latitude: 48.265, longitude: 11.671}
    step_s: 1
    applications:
      advice: {kind: SpeedAdvice, share: 0}
      breakdown: {kind: Breakdown, edge: B0C0, vehicles: [east.0], lasts_s: 240, share: 0}
      warning: {kind: AvoidHazards, share: 0}
      request: {kind: AskForPriority, share: 0}
      priority: {kind: GrantPriority}

entities:
  tally: streets.py:Tally
connections:
  - {from: d0.trips, to: tally.trips}
