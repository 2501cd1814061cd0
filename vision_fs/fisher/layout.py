"""What each column of a vector means.

Columns go by descriptor, then region, then statistic (all the means, then all the variances), then
Gaussian, then component: the principal components, and x and y if the position is appended.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from vision_fs.fisher.pyramid import Pyramid
from vision_fs.fisher.settings import ENCODINGS, EncoderSettings


class Place(NamedTuple):
    """Where one column lies."""

    descriptor: str
    region: str
    statistic: str
    gaussian: int
    component: str


class Layout(Sequence[str]):
    """The column names, such as `dsift.whole.g17.mean.pc3`, made on demand."""

    def __init__(self, settings: EncoderSettings) -> None:
        self.settings, self._shapes = settings, settings.shapes
        self._regions, self._length = Pyramid(settings.pyramid).names, settings.dimensions

    def place(self, column: int) -> Place:
        """Return the descriptor, region, statistic, Gaussian and component of a column."""
        column = range(self._length)[column]
        for descriptor, shape in self._shapes.items():  # noqa: B007 (the one that holds the column is kept)
            if column < math.prod(shape):
                break
            column -= math.prod(shape)
        _, statistics, gaussians, width = shape
        column, component = divmod(column, width)
        column, gaussian = divmod(column, gaussians)
        region, statistic = divmod(column, statistics)
        kept = width - 2 * self.settings.position
        name = f"pc{component}" if component < kept else "xy"[component - kept]
        return Place(
            descriptor, self._regions[region], ENCODINGS[self.settings.encoding][statistic], gaussian, name
        )

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, column: Any) -> Any:
        if isinstance(column, slice):
            return [self[one] for one in range(self._length)[column]]
        return "{0}.{1}.g{3}.{2}.{4}".format(*self.place(column))
