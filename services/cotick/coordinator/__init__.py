"""The service that keeps the clock, runs the networks above the entities, and brings hosts back.

`RunController` ties a `Simulation` to its run folder, its pacer and its `Recovery`. `Membership` keeps a
`HostHandle` for each host, `Joiners` admits and removes those that come later, and `ControlApi` takes outside
input and commands. `Coordinator` makes one state machine of them: packets and ticks in, packets out.
Only `service` knows of sockets and the event loop.
"""
