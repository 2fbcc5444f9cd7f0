"""The lab's part of a district's SUMO. Only the child process imports this."""
