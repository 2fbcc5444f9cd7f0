"""The service that hosts an entity, or several: a state machine, and its link to the broker."""
