# The vehicle-road system with an FMU of vehicle dynamics under car25; needs the fmi extra.
model: rig.py:RoadWithRig
until: 2min
seed: 1

params:
  rigged: car25
  booked:
    - {name: car30, at_s: 47, keeps_lane: true}
    - {name: car25, at_s: 47, keeps_lane: true, pace: 1.1}
  incident: {car: car30, at_s: 60}
  warning_transit_s: 3

entities:
  chassis:
    model: rig.py:FmuFromSource  # for an FMU of your own: `model: mine.fmu`, and no `source`
    params:
      source: chassis.py
      step_s: 100ms
      parameters: {mass_kg: 1500, grip: 0.8}  # a wet road: --set chassis.parameters.grip=0.4

connections:
  - {from: vehicles.wanted, to: chassis.wanted_mps2}
  - {from: vehicles.speed, to: chassis.speed_mps}
  - {from: chassis.acceleration_mps2, to: vehicles.achieved}

# For `cotick verify`: the errors between modes with this seed. Other fields may differ by 5% beyond chance.
stray_limits:
  VehiclesOnRig:  # the modes agree on totals, but not on which car is where at one moment, nor on the risk
    connected.acceleration_mps2: 0.3
    connected.alarm_until_s: 0.1
    connected.count: 0.1
    connected.lane: 0.35
    connected.risk_s2: 1
    detected.near.cross: 0.35
    detected.near.main: 0.15
    detected.queued.main: 0.2
    finished.risk_s2: 1
    leaving.connected: 1
    leaving.lane: 1
    leaving.name: 1
    leaving.pace: 0.1
    linked_share: 0.25
    unconnected.acceleration_mps2: 0.15
    unconnected.lane: 0.35
    unconnected.speed_mps: 0.15
    wanted: 1.1
  Roadside:  # only `parts` learns, so the lights of the modes fall out of step
    {feedback: 1, lights: 1, rules: 1, shown: 1}
