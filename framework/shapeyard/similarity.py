"""How alike a descriptor finds images (Thureson and Carlsson 2004, figures 5 and 6)."""

import numpy as np


def unit_rows(rows: np.ndarray) -> np.ndarray:
    """(N, D) float32 rows of length one, whose inner products are proximities. Zeros stay zeros."""
    lengths = np.sqrt(np.einsum("nd,nd->n", rows, rows))
    return (rows / np.maximum(lengths, 1e-20)[:, None]).astype(np.float32, copy=False)
