# A town in four districts; SUMO runs only the one that a bus is in, and teaches the queue model.
model: town.py:Town
params:
  follow: bus
  period: 1s
# For `cotick verify`. On one lane, a few cars that wait to turn left make most of a district's delay,
# and the queues know only their mean. So in this short run one district is a fifth off.
stray_limits:
  District:
    {travel_time_s: 0.25, durations_s: 0.2, depart_delays_s: 0.3, arrived: 0.2, trips.count: 0.2, driving: 0.35, queued: 0.75}
