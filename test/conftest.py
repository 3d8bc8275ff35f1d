import pytest
from hypothesis import HealthCheck, settings

# Seeded, so that a failure is reproducible. No deadline, because a first call compiles kernels.
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture
def graph(tmp_path):
    """A `Graph` in a private ROS domain. Without ROS, the import skips the test."""
    from support.ros import create_graph

    with create_graph(tmp_path) as private_graph:
        yield private_graph
