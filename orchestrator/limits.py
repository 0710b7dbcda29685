"""What a converter accepts. Toolchains declare limits, findings tighten them, the normalizer meets them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Rewrite:
    """Another form for every node of a kind that a converter was seen to get wrong."""

    form: str
    kind: str  # as `normalize.variants.kind_of` describes a node
    beside: tuple[str, ...] = ()  # if any, only nodes next to one of these operators


@dataclass(frozen=True)
class Limits:
    max_ir: int | None = None
    min_opset: int | None = None
    max_opset: int | None = None
    static_shapes: bool = False
    # Element types by their NumPy names: int64, float64, uint8, bool, float16.
    lacks_types: tuple[str, ...] = ()
    # Operators that it lacks or gets wrong. They are folded or decomposed.
    lacks_ops: tuple[str, ...] = ()
    # Further repairs that it needs, by their names in docs/repairs.md.
    repairs: tuple[str, ...] = ()
    rewrites: tuple[Rewrite, ...] = ()
