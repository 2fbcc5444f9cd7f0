"""Runs models. It does no I/O and reads no clock.

Every process builds the same tree of nodes and runs the part that is placed on it: its `Partition`.
The `TimeManager` keeps the partitions on one clock. In one process there is one partition, and the same code.
"""
