import numpy as np

from acoustic_regions.navigation.mapping.cells import Cells


def test_halved_resolution_keeps_the_most_frequent_region():
    cells = Cells(0.5, np.array([-2, -1, -1, 0]), np.array([0, 0, 1, 0]), np.array([1, 7, 7, 3]))
    coarse = cells.halve_resolution()
    assert list(zip(coarse.x, coarse.y, coarse.region, strict=True)) == [
        (-0.5, 0.5, 7),
        (0.5, 0.5, 3),
    ]


def test_central_point_lies_in_a_disconnected_region():
    cells = Cells(1.0, np.array([0, 1, 10, 20, 21]), np.zeros(5, int), np.array([0, 0, 1, 0, 0]))
    assert cells.find_central_point(0)[0] in (1.5, 20.5)
