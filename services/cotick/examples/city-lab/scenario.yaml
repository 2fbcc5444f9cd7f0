# A car and a roadside unit from outside, emulated or real, take part in a town's traffic in real time.
model: streets.py:Streets
until: 55s
seed: 1

params:
  districts: 3
  period: 1s
  lab:
    junctions: [A0]  # ids of SUMO's traffic lights; `cotick junctions city-lab` lists them
    radius_m: 100
    origin: {latitude: 48.265, longitude: 11.671, x_m: 200, y_m: 200}  # of A0; this network has no projection

# For real devices, change the addresses; `emulator` is then ignored:
#   --set devices.obu.address=udp://192.0.2.10:4401 --set devices.obu.listen=udp://0.0.0.0:4400
devices:
  obu:
    dialect: etsi-uper
    address: emulator
    station_id: 4242
    to: heard
    emulator:  # it waits at the red light, is slow to move off, and drives on into the next districts
      starts: on_hearing  # the roadside unit's first message, so at the run's time 0
      latitude: 48.2649568  # in the right-hand lane, 170 m before A0
      longitude: 11.6687102
      heading_deg: 90
      speed_mps: 8
      speeds: [{at_s: 17.4, speed_mps: 0, acceleration_mps2: 2}, {at_s: 35, speed_mps: 12, acceleration_mps2: 2}]
  rsu:
    dialect: etsi-uper
    address: emulator
    from: broadcast
    required: true  # time 0 waits until it can be reached

# For `cotick verify`. Other fields may differ by 5% beyond chance.
stray_limits:
  LabDistrict:
    driving: 0.3
    roll: 0.2
    travel_time_s: {relative: 0.1, absolute: 200}
    border_out.count: 0.25
    queued: 1  # a switch can set a standing queue moving
    # SUMO puts the cars of time 0 on their streets at once, and the queues let them in one by one.
    waiting: {absolute: 17}
    loads: {absolute: 8}
    depart_delays_s: {absolute: 13}
    arrived: {absolute: 9}
    trips.count: {absolute: 9}
    durations_s: {absolute: 310}
