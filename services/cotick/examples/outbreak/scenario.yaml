# An outbreak among 100,000 people in arrays. Regions hand them over, and keep only counts while nobody is ill.
until: 30d
seed: 1
state_period: 1d

model: outbreak.py:Country
