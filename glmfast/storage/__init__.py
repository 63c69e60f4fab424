"""Models as versioned JSON that runs no code. docs/saving.md defines the format.

`envelope` is the file, and `values` the checked reading of its fields. `models`, `specs` and
`learnt` hold what every kind of model has, and `results` and `paths` the rest of each kind.
A file that a release has written must open in every later one: see tests/data/saved.
"""
