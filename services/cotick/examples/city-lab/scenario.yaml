# A car and a roadside unit from outside, emulated or real, take part in a town's traffic in real time.
model: streets.py:Streets
until: 60s
seed: 1

params:
  period: 1s
  lab:
    junctions: [B0]  # ids of SUMO's traffic lights; `cotick junctions city-lab` lists them
    radius_m: 150
    origin: {latitude: 48.265, longitude: 11.671, x_m: 420, y_m: 200}  # of B0; this network has no projection

# For real devices, change the addresses; `emulator` is then ignored:
#   --set devices.obu.address=udp://192.0.2.10:4401 --set devices.obu.listen=udp://0.0.0.0:4400
devices:
  obu:
    dialect: etsi-uper
    address: emulator
    station_id: 4242
    to: heard
    emulator:  # it waits at the red light of B0, and is slow to move off
      starts: on_hearing  # the roadside unit's first message, so at the run's time 0
      latitude: 48.2649568  # in the right-hand lane, 170 m before B0
      longitude: 11.6687102
      heading_deg: 90
      speed_mps: 8
      speeds: [{at_s: 17.4, speed_mps: 0, acceleration_mps2: 2}, {at_s: 38, speed_mps: 9, acceleration_mps2: 2}]
  rsu:
    dialect: etsi-uper
    address: emulator
    from: broadcast
    required: true  # time 0 waits until it can be reached
