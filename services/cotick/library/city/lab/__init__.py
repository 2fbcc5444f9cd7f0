"""Real road users, roadside units and V2X applications in a city.

The entity `v2x` receives from the devices, and transmits for the simulated stations. At each of the lab's
steps it gives `Orders` to the districts that are in SUMO, and each answers with an `Observation`.
"""
