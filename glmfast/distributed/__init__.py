"""Fits of a Dask frame, in which every pass is a sum over its partitions.

`partitions` runs a pass, and `reading` is what a worker does with one partition. `learning` finds
the levels and, with `sample`, the knots. `problem` hands sums to the kernel's driver, and `fitting`
runs it, with `rank` for dependent columns. `result` puts these together.
"""
