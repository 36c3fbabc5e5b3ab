"""The names of a formula model's variables."""

_TAKEN = {"Intercept", "intercept", "sigma", "log_sigma", "design", "offset", "trials"}
_TAKEN |= {"chain", "draw", "sample"}


def variable_name(term: str) -> str:
    """A term's own name, unless the model, PyMC or netCDF has another use for it."""
    name = term.replace("/", "\u00f7").replace("::", ":")
    return f"{name}_" if name in _TAKEN else f"{name}." if name.endswith("__") else name


def part_name(part: str, term: str) -> str:
    """Such as sd(1|id)."""
    return variable_name(f"{part}({term})")


def partials_name(grouping: str, number: int) -> str:
    """That of the partial correlations of one set of a grouping's effects, moved onto (0, 1)."""
    return part_name(f"partials{number or ''}", grouping)
