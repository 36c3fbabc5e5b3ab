"""Draws that earlier releases stored, where those named or meant a model in another way."""

import ast
import re
from itertools import permutations
from typing import Any

import numpy as np

from bayespp._core.inputs.labels import classes_of
from bayespp.models._designs.base import Design
from bayespp.models._designs.naming import part_name, variable_name
from bayespp.models._formula.design import FormulaDesign
from bayespp.models._formula.groups import Grouping
from bayespp.models._formula.terms import margins
from bayespp.models._formula.variables import Variable

_PARTS = ("weights", "g", "scale", "sd")  # of a slope, in the twin


def renamed(design: Design, idata: Any) -> Any:
    """Draws of format 1 for (x | id), which meant (center(x) || id), take its names."""
    if "posterior" not in getattr(idata, "children", ()):
        return idata
    posterior, names = idata["posterior"].to_dataset(), {}
    for each, slope in ((x, slope) for x in design.groupings for slope in x.slopes):
        plain = [re.sub(r"^center\((.*)\)$", r"\1", name) for name in slope.term.product]
        for old in (f"{':'.join(order)}|{each.name}" for order in permutations(plain)):
            names[variable_name(old)] = variable_name(slope.name)
            names |= {part_name(x, old): part_name(x, slope.name) for x in _PARTS}
    names = {old: new for old, new in names.items() if old in posterior and new not in posterior}
    idata["posterior"] = posterior.rename_vars(names)
    return idata


def _former_text(each: Grouping) -> str | None:
    """The spelling of what it meant in format 1, if that differs: centred, independent."""
    products, names, differs = {s.term.product for s in each.slopes}, [], bool(each.sets)
    for term in (slope.term for slope in each.slopes):
        was_centred = all(x in products for x in margins(term.product) if term.factors <= set(x))
        moved = [v.name for v in term.variables if was_centred and not v.is_centred]
        differs |= bool(moved) and not term.centred
        names.append(":".join(f"center({x})" if x in moved else x for x in term.product))
    spelled = [name for name in names if name] if () in products else ["0", *names]
    return f"({' + '.join(spelled)} || {each.name})" if differs else None


def _had_other_knots(variable: Variable, table: Any) -> bool:
    """Whether its knots are out of order, or depend on how often each value occurs."""
    if not isinstance(variable.tree, ast.Call):
        return False
    if variable.function == "ns" and "quantiles" in (state := variable.states[variable.name]):
        levels = np.linspace(0, 1, len(state["quantiles"]))
        distinct = np.unique(variable.argument(table))
        return not np.allclose(state["quantiles"], np.quantile(distinct, levels), 1e-12, 0)
    given = [ast.literal_eval(k.value) for k in variable.tree.keywords if k.arg == "knots"]
    return variable.function == "bs" and any(np.any(np.diff(np.atleast_1d(x)) < 0) for x in given)


def _of_a_formula(design: FormulaDesign) -> str | None:
    slopes = [slope.term for each in design.groupings for slope in each.slopes]
    for term in (*design.terms, *slopes):
        if len(term.parts) > 1:
            return f"{term.name} held the interaction alone, and now has its meaning in R"
        if not term.centred and any(v.function == "ns" for v in term.variables):
            return f"the spline in {term.name} had another origin than in R"
    for each in design.groupings:
        if each.has_implied_intercept:
            return f"{each.text} lacked the level of each group"
        if former := _former_text(each):
            return f"{each.text} meant what is now written {former}, with which they open"
    for variable in design.variables:
        if _had_other_knots(variable, design.table):
            return f"{variable.name} had other knots than in R"
    return None


def former_meaning(design: Design) -> str | None:
    """What releases that stored no density read in another way."""
    if isinstance(design, FormulaDesign) and (change := _of_a_formula(design)):
        return change
    classes = design.response.classes or ()
    if len(classes) != 2 or classes == classes_of(classes):
        return None
    return f"the event was {classes[0]!r}, and is now the last declared class, {classes[1]!r}"
