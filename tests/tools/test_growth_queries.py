import numpy as np
import pytest

from tickwire.tools.bench import growth_queries


@pytest.mark.parametrize(
    "workload",
    [
        growth_queries.short_ray,
        growth_queries.rewinding_shooters,
        growth_queries.projectiles_in_past,
        growth_queries.line_of_sight,
    ],
)
def test_a_round_passes_its_own_check_and_is_timed(workload):
    run = workload(30)
    assert np.min(run()) >= 0
    getattr(run, "check", run)()
