"""Combinations of line segments and ellipses (Chia, Rajan, Leung and Rahardja, CVPR 2010)."""

from shapeyard_plugins.xcc.primitives import Primitives, find_primitives

__all__ = ["Primitives", "find_primitives"]
