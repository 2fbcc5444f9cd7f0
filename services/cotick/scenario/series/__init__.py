"""Time series from CSV files. Each stage is a generator, so memory does not grow with the file.

`header` finds the columns, `reading` gives rows of values, `times` reads their times, `sampling` holds or
interpolates them, and `model` sends them.
"""
