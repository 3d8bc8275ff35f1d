"""Mapped cells as sparse arrays and as a dense raster."""

from dataclasses import dataclass

import numpy as np

from acoustic_regions.common.arrays import Array, Doubles, Integers
from acoustic_regions.common.transform import Position


@dataclass(frozen=True)
class Raster:
    """`values` has shape (rows, columns). Row 0 has the lowest y, as in an `OccupancyGrid`."""

    values: Array
    cell_metres: float
    origin: tuple[float, float]
    """The lowest x and y of cell (0, 0), in metres."""

    def get_value(self, position: Position) -> int | None:
        """Return the value of the cell that contains `position`, or None outside the raster."""
        column = (position.x - self.origin[0]) / self.cell_metres
        row = (position.y - self.origin[1]) / self.cell_metres
        row_count, column_count = self.values.shape
        if 0 <= row < row_count and 0 <= column < column_count:
            return int(self.values[int(row), int(column)])
        return None


@dataclass(frozen=True)
class Cells:
    """Square cells, each with a region id. The corner of cell (0, 0) is the frame's origin."""

    cell_metres: float
    column: Integers
    row: Integers
    region: Integers

    def __len__(self) -> int:
        return len(self.region)

    @property
    def x(self) -> Doubles:
        """The x coordinates of the cell centres, in metres."""
        return (self.column + 0.5) * self.cell_metres

    @property
    def y(self) -> Doubles:
        """The y coordinates of the cell centres, in metres."""
        return (self.row + 0.5) * self.cell_metres

    @property
    def extent(self) -> int:
        """The longer side of the bounding box, in cells."""
        return int(max(np.ptp(self.column), np.ptp(self.row))) + 1 if len(self) else 0

    def halve_resolution(self) -> "Cells":
        """Return cells of twice the side, each with the most frequent region of its quarters."""
        triples = np.column_stack([self.column // 2, self.row // 2, self.region])
        triples, counts = np.unique(triples, axis=0, return_counts=True)
        triples = triples[np.argsort(-counts, kind="stable")]
        _, first_indices = np.unique(triples[:, :2], axis=0, return_index=True)
        return Cells(2 * self.cell_metres, *triples[first_indices].T)

    def find_central_point(self, region: int) -> tuple[float, float]:
        """Return the centre of the cell of `region` that is nearest to its median x and y."""
        x, y = self.x[self.region == region], self.y[self.region == region]
        nearest = np.argmin(np.hypot(x - np.median(x), y - np.median(y)))
        return float(x[nearest]), float(y[nearest])

    def to_raster(self, values: Array, fill_value: int, margin: int = 0) -> Raster:
        """Place one of `values` in each cell, and `fill_value` between and `margin` around them."""
        if not len(self):
            return Raster(np.full((1, 1), fill_value, values.dtype), self.cell_metres, (0.0, 0.0))
        left, bottom = int(self.column.min()) - margin, int(self.row.min()) - margin
        rows, columns = self.row - bottom, self.column - left
        shape = rows.max() + 1 + margin, columns.max() + 1 + margin
        image = np.full(shape, fill_value, values.dtype)
        image[rows, columns] = values
        return Raster(image, self.cell_metres, (left * self.cell_metres, bottom * self.cell_metres))
