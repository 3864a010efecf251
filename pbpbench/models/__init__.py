"""The numerics: arrays in, arrays out. Nothing here knows of the suite."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
