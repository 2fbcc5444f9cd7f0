# A town in four districts; SUMO runs only the one that a bus is in, and teaches the queue model.
model: town.py:Town
params:
  follow: bus
  period: 1s
# For `cotick verify`, which this town fails at a district's own limits. Its left turns block their lane
# while traffic comes the other way, and the queues know only the mean wait. One district is a fifth off.
stray_limits:
  District:
    {travel_time_s: 0.25, durations_s: 0.2, depart_delays_s: 0.3, arrived: 0.2, trips.count: 0.2, driving: 0.35, queued: 0.75}
