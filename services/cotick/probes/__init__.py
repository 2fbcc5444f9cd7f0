"""Reads the models' fields from within a partition, for the page and for measures. No digest shows it."""
