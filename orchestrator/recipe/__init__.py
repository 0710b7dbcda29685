"""The recipe's schema, and the way from a recipe's text to it. Nothing here touches a file."""

from orchestrator.recipe.inputs import Input, Profile, Shape
from orchestrator.recipe.schema import Budget, Precision, Recipe, Source, Target, Tolerance
from orchestrator.recipe.section import Section

__all__ = [
    "Budget",
    "Input",
    "Precision",
    "Profile",
    "Recipe",
    "Section",
    "Shape",
    "Source",
    "Target",
    "Tolerance",
]
