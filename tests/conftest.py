import pytest
from hypothesis import HealthCheck, settings

from kinds import FIRST, KINDS, blank, teach

# The same examples on every run, and no verdict that depends on the machine's speed.
settings.register_profile(
    "repeatable", derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("repeatable")


@pytest.fixture(scope="module", params=KINDS)
def saved(request, tmp_path_factory):
    """The file of a small model of each kind, named after it."""
    path = tmp_path_factory.mktemp("models") / request.param
    teach(blank(request.param), FIRST).save(path)
    return path
