# Several vehicle-road systems as the entities of a corridor, whose traffic is diverted on the way.
model: corridor.py:Corridor
until: 150s
seed: 1

params:
  demand_vph: 900
  connected_share: 0.8

switches:
  - {at: 70s, entity: /, mode: [round_town]}  # on the corridor's own x_nres: another network
  - {at: 100s, entity: east, mode: [vehicles.v]}  # a road's resolutions are its members'

# For `cotick verify`: the errors between modes with this seed. Other fields may differ by 5% beyond chance.
stray_limits:
  Vehicles:  # the modes agree on totals, but not on which car is where at one moment, nor on the risk
    connected.acceleration_mps2: 0.4
    connected.arrived_s: 0.1
    connected.count: 0.2
    connected.lane: 0.65
    connected.position_m: 0.35
    connected.risk_s2: 1
    connected.speed_mps: 0.15
    detected.near.cross: 0.35
    detected.near.main: 0.35
    detected.queued.cross: 0.25
    detected.queued.main: 0.2
    leaving.connected: 1
    leaving.lane: 1
    leaving.name: 1
    leaving.pace: 0.15
    linked_share: 1
    unconnected.acceleration_mps2: 0.45
    unconnected.position_m: 0.1
    unconnected.speed_mps: 0.15
    waiting.count: 1
  Roadside:  # only `parts` learns, so the lights of the modes fall out of step
    {feedback: 1, lights: 1, rules: 1, shown: 1}
