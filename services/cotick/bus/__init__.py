"""The only code that uses an MQTT client. Import its modules singly, because a host needs few of them."""
