# A car and a roadside unit from outside, emulated or real, take part in the crossing in real time.
model: cotick.library.traffic:VehicleRoad
until: 30s
seed: 1

params:
  approach_m: 250
  demand_vph: 900
  connected_share: 0.9

  site:
    latitude: 48.2650  # of the main street's stop line, in the middle of its right-hand lane
    longitude: 11.6710
    bearing_deg: 60
    intersection_id: 12
    main_group: 1
    cross_group: 2
    unit_station_id: 1001
    first_station_id: 1000000  # of the simulated cars
    cam_hz: null  # by ETSI's generation rules; or a rate, up to 10
    spat_hz: 10
    map_hz: 1
    neighbour_range_m: 150

  # Two cars follow the outside one. The first has no radio, so it brakes for what it sees alone.
  booked:
    - {name: car30, at_s: 0, lane: 1, keeps_lane: true}
    - {name: follower1, at_s: 3, keeps_lane: true, connected: false}
    - {name: follower2, at_s: 5, keeps_lane: true}
  incident: {car: car30, at_s: 5}  # an emergency brake in the next lane, which goes out as a DENM

# For real devices, change the addresses; `emulator` is then ignored:
#   --set devices.obu.address=mqtt://192.0.2.10:1883 --set devices.rsu.address=mqtt://192.0.2.20:1883
# A broker with a login also takes `username`, `password_file`, and for mqtts:// `ca_file`.
# other-way.yaml has a real roadside drive the simulation instead.
devices:
  obu:
    dialect: vanetza
    address: emulator
    station_id: 4242
    to: vehicles.heard
    on_silence: fail  # or twin, to let a simulated driver take over
    emulator:
      starts: on_hearing  # the roadside unit's first message, so at the run's time 0
      latitude: 48.2638084  # 15 m before the road begins
      longitude: 11.6679089
      heading_deg: 60
      speed_mps: 13
      speeds: [{at_s: 3.5, speed_mps: 3, acceleration_mps2: 4}, {at_s: 12, speed_mps: 13}]
  rsu:
    dialect: vanetza
    address: emulator
    from: [vehicles.broadcast, roadside.broadcast]
    required: true  # time 0 waits until it can be reached

# For `cotick verify`. Other fields may differ by 5% beyond chance.
stray_limits:
  LabVehicles:  # so few cars are on the road that one of them is half of a figure
    connected.acceleration_mps2: 0.7
    connected.position_m: 0.06
    connected.speed_mps: 0.13
    detected.queued.cross: {absolute: 1}
    linked_share: {absolute: 0.3}
  # No device is contacted, so `real` hears no signals and shows none. The example vehicle-road compares the
  # other resolutions' signals.
  LabRoadside: {broadcast: 1.0, feedback: 1.0, lights: 1.0, shown: 1.0}
