"""Tell a Dask collection from data in memory, without importing Dask."""


def is_dask(data: object) -> bool:
    return hasattr(type(data), "__dask_graph__")
