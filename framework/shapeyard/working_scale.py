"""How far photographs are shrunk before any component sees them.

Shape needs few pixels. Large photographs are shrunk towards `IMAGE_DIAGONAL`, but only as far as
leaves the training objects, the small ones too, enough detail.
"""

import math

import numpy as np

IMAGE_DIAGONAL = 500.0
TYPICAL_OBJECT_DIAGONAL = 160.0
SMALL_OBJECT_DIAGONAL = 64.0


def least_zoom(object_diagonals: np.ndarray) -> float:
    """The smallest zoom at which these training objects keep enough detail."""
    small, typical = np.percentile(object_diagonals, [5, 50])
    return float(min(1.0, max(TYPICAL_OBJECT_DIAGONAL / typical, SMALL_OBJECT_DIAGONAL / small)))


def working_size(width: int, height: int, zoom: float) -> tuple[int, int]:
    """The size at which an image is worked on, given the least zoom."""
    zoom = max(zoom, IMAGE_DIAGONAL / math.hypot(width, height))
    if zoom > 0.8:  # So slight a saving is not worth the blur.
        return width, height
    return max(round(width * zoom), 1), max(round(height * zoom), 1)
