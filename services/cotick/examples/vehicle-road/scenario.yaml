# Cars and a roadside at a signalised crossing, changing resolution; car30 brakes hard at 60 s.
model: cotick.library.traffic:VehicleRoad
until: 4min
seed: 1

params:  # change one for a single run with, for example, --set warning_transit_s=0.1
  lanes: 2
  demand_vph: 1200
  cross_demand_vph: 300
  connected_share: 0.7

  # These two arrive together, and car25 is the keener, so it follows car30 closely whatever the seed.
  booked:
    - {name: car30, at_s: 47, keeps_lane: true}
    - {name: car25, at_s: 47, keeps_lane: true, pace: 1.1}
  incident: {car: car30, at_s: 60}
  warning_id: 1086
  warning_range_m: 100
  warning_transit_s: 3

  # Each of these can be a class of your own: `driver: mine.py:Calm`, or `{kind: mine.py:Calm, gap_s: 2}`.
  driver: {gap_s: 1.2}
  platooning: {gap_s: 1.2, most_cars: 6}
  controller: Learning  # or FixedPlan; or External, which leaves the lights to the port roadside.serve
  channel: {latency_s: 0, loss: 0}

# For `cotick verify`: the errors between modes with this seed. Other fields may differ by 5% beyond chance.
stray_limits:
  Vehicles:  # the modes agree on totals, but not on which car is where at one moment, nor on the risk
    connected.acceleration_mps2: 0.45
    connected.alarm_until_s: 0.1
    connected.lane: 0.4
    connected.position_m: 0.1
    connected.risk_s2: 0.85
    connected.speed_mps: 0.15
    detected.near.cross: 0.25
    detected.near.main: 0.25
    detected.queued.cross: 0.25
    detected.queued.main: 0.15
    finished.risk_s2: 0.85
    leaving.connected: 1
    leaving.lane: 1
    leaving.name: 1
    leaving.pace: 0.15
    linked_share: 0.55
    unconnected.acceleration_mps2: 0.3
    unconnected.count: 0.25
    unconnected.lane: 0.65
    unconnected.position_m: 0.2
    unconnected.speed_mps: 0.2
  Roadside:  # only `parts` learns, so the lights of the modes fall out of step
    {feedback: 1, lights: 1, rules: 1, shown: 1}
