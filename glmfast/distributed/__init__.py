"""Fits of a Dask frame, in which every pass is a sum over its partitions.

`partitions` runs a pass, and `reading` is what a worker does with one partition. `learning` finds
the levels and, with `sample`, the knots. `problem` hands sums to the kernel's driver, `fitting`
runs it, with `rank` for dependent columns, and `models` says which fits a family needs.
`recording` puts these together. `robust`, `nesting` and `prediction` serve a finished fit.
"""
