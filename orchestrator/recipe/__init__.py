"""The recipe's schema, and the way from a recipe's text to it. Nothing here touches a file."""

from orchestrator.recipe.inputs import Input, Profile, Shape
from orchestrator.recipe.preprocess import Preprocess
from orchestrator.recipe.schema import Budget, Precision, Recipe, Source, Target, Tolerance
from orchestrator.recipe.section import Section
from orchestrator.recipe.task import Task

__all__ = [
    "Budget",
    "Input",
    "Precision",
    "Preprocess",
    "Profile",
    "Recipe",
    "Section",
    "Shape",
    "Source",
    "Target",
    "Task",
    "Tolerance",
]
