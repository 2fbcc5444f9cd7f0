"""Checks that the models of a run keep to the rules on which its result depends."""
