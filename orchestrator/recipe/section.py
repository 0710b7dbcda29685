"""The base of every mapping in a recipe, backends' options included."""

from typing import Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator
from pydantic_core import InitErrorDetails, PydanticCustomError

from orchestrator.errors import suggest

AnyCase = BeforeValidator(lambda given: given.strip().lower() if isinstance(given, str) else given)


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _know_every_key(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        unknown = [
            InitErrorDetails(
                type=PydanticCustomError(
                    "unknown_key", "unknown key. {hint}", {"hint": suggest(str(key), cls.model_fields)}
                ),
                loc=(key,),
                input=value,
            )
            for key, value in given.items()
            if key not in cls.model_fields
        ]
        if unknown:
            raise ValidationError.from_exception_data(cls.__name__, unknown)
        # A key with nothing after it, as when all its lines are commented out, keeps its default.
        return {key: value for key, value in given.items() if value is not None}
