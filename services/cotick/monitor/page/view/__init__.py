"""What the live page and the report show of a run, besides its record. None of it reaches a model."""
