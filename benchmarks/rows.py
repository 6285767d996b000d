"""A measured figure beside its target."""

from typing import NamedTuple


class Row(NamedTuple):
    what: str
    measured: str
    compared_with: str
    target: str
    met: bool

    @classmethod
    def tenfold(cls, what, usual, large):
        """From the seconds and megabytes at a usual size, and at ten times that."""
        growth = [after / before for before, after in zip(usual, large, strict=True)]
        measured = f"{large[0]:.3g} s ({growth[0]:.1f}), {large[1]:.3g} MB ({growth[1]:.1f})"
        return cls(what, measured, f"a tenth: {usual[0]:.3g} s, {usual[1]:.3g} MB", "≤ 10", max(growth) <= 10)

    @classmethod
    def all_tenfold(cls, measure, size):
        """`measure` takes a size, and gives each row's seconds and megabytes by its name."""
        usual, large = measure(size), measure(10 * size)
        return [
            cls.tenfold(what, before, large[what]) for what, before in zip(large, usual.values(), strict=True)
        ]

    def __str__(self) -> str:
        verdict = "met" if self.met else "**missed**"
        return f"| {self.what} | {self.measured} | {self.compared_with} | {self.target} | {verdict} |"
