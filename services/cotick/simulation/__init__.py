"""A run that a program can drive: advance it to a time, submit input, observe it, take a snapshot.

It does no I/O, and reads no clock but the one that it is given. A journal, a transport, files and
devices are attached from outside: as its log, around its generators, as observers and as limits.
"""
