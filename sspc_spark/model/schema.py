"""What each feature is. The reader decides it once, and every later step reads it here."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Self

RARE = "(other)"  # what people are shown for all of a column's rare categories


class Kind(StrEnum):
    NUMBER = "number"
    CATEGORY = "category"
    ITEM = "item"


@dataclass(frozen=True)
class Column:
    """A feature. In a block of values, a category is its position in `categories`.

    The position `len(categories)` stands for every rare or unseen value, and NaN for a blank.
    """

    name: str
    kind: Kind = Kind.NUMBER
    categories: tuple[str, ...] = ()


@dataclass(frozen=True)
class Schema:
    columns: tuple[Column, ...]
    is_network: bool = field(default=False, compare=False)  # its items are the rows themselves

    @property
    def of_items(self) -> bool:
        """Items never share a table with columns of another kind."""
        return bool(self.columns) and self.columns[0].kind == Kind.ITEM

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def positions(self, *kinds: Kind) -> list[int]:
        return [at for at, column in enumerate(self.columns) if column.kind in kinds]

    def as_json(self) -> list[dict[str, Any]]:
        return [vars(column) | {"categories": list(column.categories)} for column in self.columns]

    @classmethod
    def from_json(cls, stored: list[dict[str, Any]]) -> Self:
        return cls(
            tuple(Column(c["name"], Kind(c["kind"]), tuple(c["categories"])) for c in stored)
        )
