"""Ways to draw a step, by family. Importing a family registers its recipes."""

from . import (arrays, control, elementwise, images, indexing, lists, matrices, networks,
               reductions, signals, variables)
from .registry import RECIPES

__all__ = ["RECIPES", "arrays", "control", "elementwise", "images", "indexing", "lists", "matrices",
           "networks", "reductions", "signals", "variables"]
