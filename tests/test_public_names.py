"""What tools find when they look at the public names, and what importing them loads."""

import inspect

import pytest
from fresh_process import output_of

import glmfast as gf
import glmfast.sklearn


def callables():
    estimators = [glmfast.sklearn.GLMRegressor, glmfast.sklearn.GLMClassifier]
    for public in [*(getattr(gf, name) for name in gf.__all__), *estimators]:
        members = inspect.getmembers_static(public) if inspect.isclass(public) else [("", public)]
        for _, member in members:
            function = member.fget if isinstance(member, property) else member
            if inspect.isfunction(function) and function.__module__.startswith("glmfast"):
                yield function


def test_every_public_signature_can_be_read():
    """Annotations are evaluated here, and `pd.Series[float]` exists only in the stubs."""
    assert len([inspect.signature(function) for function in callables()]) > 100


@pytest.mark.parametrize("name", [name for name in gf.__all__ if name.endswith("Warning")])
def test_one_filter_catches_every_warning(name):
    assert issubclass(getattr(gf, name), gf.GlmfastWarning)


def test_a_plain_fit_loads_no_slow_library():
    code = """import sys, glmfast as gf
gf.glm("y ~ x", {"x": [0, 1, 2], "y": [1, 2, 4]}, family="poisson").std_errors
print(*{"scipy", "matplotlib", "tqdm", "dask", "sklearn"} & set(sys.modules))"""
    assert output_of("-c", code).strip() == ""
