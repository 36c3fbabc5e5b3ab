"""Numbers and tables as text and as HTML."""

import html
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

INCONCLUSIVE = "inconclusive"
_LATEX = str.maketrans(
    {c: f"\\{c}" for c in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "^": r"\^{}", "~": r"$\sim$", "±": r"$\pm$"}
    | {c: f"${c}$" for c in "<>|"}
)


def printable(text: object) -> str:
    """Spell out control characters, so that a user's label cannot steer the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def naming_event(event: object) -> str:
    """For the end of a title, if the model's effects are on the odds of an event."""
    return "" if event is None else f", event: {event}"


def and_more(hidden: int, remark: str = "") -> list[str]:
    """The line under a table that was cut short, if it was."""
    return [f"  and {hidden:,} more{remark}"] if hidden > 0 else []


def number(value: float, digits: int = 4) -> str:
    return "-" if math.isnan(value) else f"{value:.{digits}g}"


def percent(prob: float) -> str:
    """With all the digits that a user gave."""
    return f"{100 * prob:.10g}%"


def located(value: float, spread: float) -> str:
    """With four digits, or with enough to show a tenth of the spread."""
    is_finer = 0 < spread < abs(value) < math.inf
    digits = (
        2 + math.floor(math.log10(abs(value))) - math.floor(math.log10(spread)) if is_finer else 0
    )
    return number(value, min(max(digits, 4), 15))


def cells_of(row: Mapping[str, float]) -> list[str]:
    """A row of summaries. Those that are places get the digits that its spread calls for."""
    spreads = ("sd", "standard_error")
    spread = next((row[key] for key in spreads if key in row), 0)
    return [
        number(x) if key in spreads or key.endswith("ratio") else located(x, spread)
        for key, x in row.items()
    ]


def estimate(values: Iterable[float], prob: float) -> str:
    """A mean and the ends of its interval as a paper gives them, to two digits of its width."""
    mean, lower, upper = values
    width = upper - lower
    decimals = 1 - math.floor(math.log10(width)) if 0 < width < math.inf else 3
    plain = -4 <= decimals <= 6
    first, low, high = (
        f"{round(x, decimals):.{max(decimals, 0)}f}" if plain else located(x, width)
        for x in (mean, lower, upper)
    )
    return f"{first} ({percent(prob)} credible interval {low} to {high})"


def strength(log_bayes_factor: float) -> str:
    """By the grades of Kass and Raftery (1995), who find the lowest hardly worth a mention."""
    grades = ((150, "very strong"), (20, "strong"), (3, "positive"), (0, INCONCLUSIVE))
    odds = math.exp(min(abs(log_bayes_factor), 9))
    return next((word for least, word in grades if odds >= least), "unknown")


def ratio(log_value: float) -> str:
    """The number with this log, to three digits, however large or small it is."""
    if not math.isfinite(log_value):
        return number(math.exp(log_value))
    if -7 < log_value < 13.8:
        return f"{float(f'{math.exp(log_value):.3g}'):,g}"
    power = math.floor(log_value / math.log(10))
    digits, carry = f"{math.exp(log_value - power * math.log(10)):.2e}".split("e")
    return f"{digits}e{power + int(carry):+d}"


def favouring(first: str, second: str, log_bayes_factor: float, mcse: float = 0.0) -> str:
    """A Bayes factor in a sentence."""
    if log_bayes_factor < 0:
        first, second = second, first
    size, grade = abs(log_bayes_factor), strength(log_bayes_factor)
    log = with_error(size, mcse) if mcse > 0 else f"{size:.2f}"
    return (
        f"The data favour {first} over {second} by a Bayes factor of {ratio(size)} (log {log}), "
        f"which is {grade}{'' if grade == INCONCLUSIVE else ' evidence'}."
    )


def with_error(value: float, error: float) -> str:
    """Round both to the error's first digit, keeping at least two decimals."""
    if not 0 < error < math.inf:
        return f"{value:.3f}"
    decimals = min(max(2, -math.floor(math.log10(error))), 8)
    return f"{value:.{decimals}f} ± {error:.{decimals}f}"


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]

    @classmethod
    def of[R](cls, rows: Iterable[R], columns: Mapping[str, Callable[[R], str] | None]) -> "Table":
        """Each column is a heading with the text of its cells, or None to leave it out."""
        shown = {heading: cell for heading, cell in columns.items() if cell}
        return cls(list(shown), [[cell(row) for cell in shown.values()] for row in rows])

    def text(self) -> str:
        lines = [[printable(cell) for cell in row] for row in (self.header, *self.rows)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return "\n".join(
            "  ".join(
                ["", row[0].ljust(widths[0])]
                + [cell.rjust(size) for cell, size in zip(row[1:], widths[1:], strict=True)]
            ).rstrip()
            for row in lines
        )

    def latex(self) -> str:
        """With the rules of the booktabs package."""

        def line(cells: Sequence[str]) -> str:
            return (
                " & ".join(
                    "{}" * c.startswith(("[", "*")) + printable(c).translate(_LATEX) for c in cells
                )
                + r" \\"
            )

        start = rf"\begin{{tabular}}{{l{'r' * (len(self.header) - 1)}}}"
        rows = map(line, self.rows)
        parts = [start, r"\toprule", line(self.header), r"\midrule", *rows, r"\bottomrule"]
        return "\n".join([*parts, r"\end{tabular}"])

    def html(self) -> str:
        def line(cells: Sequence[str], tag: str) -> str:
            start = f'<{tag} style="padding: 0.1em 0.6em">'
            return "<tr>" + "".join(f"{start}{html.escape(c)}</{tag}>" for c in cells) + "</tr>"

        body = "".join(line(row, "td") for row in self.rows)
        return f"<table><thead>{line(self.header, 'th')}</thead><tbody>{body}</tbody></table>"
