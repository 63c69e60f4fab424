"""`GlmResult`, and the functions that take one: their signatures and documentation.

Each hands the result's record to `results`, `inference`, `plots` or `storage`, which do the work.
The last three are imported on use, which keeps `import glmfast` short.
"""
