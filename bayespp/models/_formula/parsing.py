"""Reading a formula into its terms. Formulaic does the algebra, and nothing is evaluated."""

import ast
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from bayespp._core.errors import ModelError
from bayespp._core.inputs.expressions import Names, function_name, names_in

type Product = tuple[str, ...]  # the variables of a term

MOST_TERMS = 5000
FACTORS = ("C", "factor", "as.factor", "as_factor")
_EXAMPLE = '"y ~ a * b + log(x) + (1 | id)"'
_OF_MGCV = ("s", "te", "ti", "t2")
_INSTEAD = (
    "For a surface write ns(a, df=3) * ns(b, df=3), for a curve in each level a * ns(x, df=4), and "
    "for group effects (1 | id)."
)
_GROUP_TERM = "_a_group_term_"  # holds its place while the other terms are read
_OFFSET = re.compile(r"offset\(((?:[^()]|\([^()]*\))*)\)")
_DOT = re.compile(r"(?<![\w.])\.(?![\w.])")


def column_of(tree: ast.expr) -> str | None:
    """The column's name, if the variable is a column as it stands or declared a factor."""
    if isinstance(tree, ast.Call) and function_name(tree) in FACTORS and len(tree.args) == 1:
        return None if tree.keywords else column_of(tree.args[0])
    return tree.id if isinstance(tree, ast.Name) else None


def name_of(tree: ast.expr) -> str:
    return tree.id if isinstance(tree, ast.Name) else ast.unparse(tree)


def _is_smooth(tree: ast.expr) -> bool:
    """Any other use of mgcv's terms is refused."""
    name = function_name(tree) if isinstance(tree, ast.Call) else None
    if isinstance(tree, ast.Call) and name in _OF_MGCV:
        if name != "s" or len(tree.args) != 1 or {x.arg for x in tree.keywords} - {"k"}:
            raise ModelError(f"A smooth is s(x) or s(x, k=20), and not {name_of(tree)}. {_INSTEAD}")
        return True
    return False


@dataclass(frozen=True)
class Parsed:
    """`groups` has the terms that vary by each grouping, where () is the intercept.

    `barred` has the same terms as they stood before each single bar.
    """

    response: str
    fixed: tuple[Product, ...]
    groups: dict[Product, tuple[Product, ...]]
    barred: dict[Product, list[tuple[Product, ...]]]
    offsets: tuple[str, ...]
    expressions: dict[str, ast.expr]  # of each variable, by its name
    named_columns: list[str]  # those that the text names, even to remove them

    @property
    def smooths(self) -> list[str]:
        return [name for name, tree in self.expressions.items() if _is_smooth(tree)]

    @property
    def label_columns(self) -> list[str]:
        """Those that only name groups or are declared factors, whatever they look like."""
        products = [*self.fixed, *(term for each in self.groups.values() for term in each)]
        bare = {self.response, *(name for product in products for name in product)}
        as_labels = {
            name
            for name, tree in self.expressions.items()
            if column_of(tree) and (isinstance(tree, ast.Call) or name not in bare)
        }
        otherwise = self.columns(self.response, *self.expressions.keys() - as_labels)
        return [name for name in self.columns() if name not in otherwise]

    def columns(self, *variables: str) -> list[str]:
        """Those of the table that some variables read, or that all do."""
        trees = (self.expressions[name] for name in variables or self.expressions)
        return list(dict.fromkeys(name for tree in trees for name in names_in(tree)))


def _group_terms(text: str) -> Iterator[tuple[str, str, str]]:
    """Each "(left | right)" that is in no other bracket, with its two sides."""
    depth = start = 0
    for place, character in enumerate(text):
        start = place if character == "(" and not depth else start
        depth += {"(": 1, ")": -1}.get(character, 0)
        if character == ")" and not depth and "|" in (whole := text[start : place + 1]):
            if text[:start].rstrip()[-1:] not in "+" or text[place + 1 :].lstrip()[:1] not in "+-":
                raise ModelError("A group term, such as (1 | id), can only be added to the others.")
            left, right = re.split(r"\|\|?", whole[1:-1], maxsplit=1)
            yield whole, left, right


def _refuse_a_vast_expansion(hidden: str) -> None:
    for inner, power in re.findall(r"\(((?:[^()]|\([^()]*\))*)\)\s*\*\*\s*(\d+)", hidden):
        if (inner.count("+") + 1) ** min(int(power), 99) > 200 * MOST_TERMS:
            raise ModelError("The formula's power expands to too many terms. Lower it.")
    if max(part.replace("**", "").count("*") for part in hidden.split("+")) > 11:
        raise ModelError(f"The formula has over {MOST_TERMS:,} terms.")


class _FormulaReader:
    def __init__(self) -> None:
        self.names = Names()
        self.expressions: dict[str, ast.expr] = {}
        self.barred: dict[Product, list[tuple[Product, ...]]] = {}

    def variable(self, hidden: str) -> str:
        tree = self.names.parse(hidden)
        self.expressions.setdefault(name := name_of(tree), tree)
        return name

    def with_lines(self, fixed: Sequence[Product], every: Sequence[Product]) -> tuple[Product, ...]:
        """Put x before each s(x). `every` also has the groupings and their terms."""
        found = list[Product]()
        for term in fixed:
            if len(term) == 1 and _is_smooth(tree := self.expressions[term[0]]):
                line = tree.args[0]  # type: ignore[attr-defined]
                self.expressions.setdefault(name_of(line), line)
                found.append((name_of(line),))
            found.append(term)
        for term in [*(x for x in fixed if len(x) > 1), *every[len(fixed) :]]:
            for name in (name for name in term if _is_smooth(self.expressions[name])):
                raise ModelError(f"{name} can only be added to the other terms. {_INSTEAD}")
        return tuple(dict.fromkeys(found))

    def terms(self, hidden: str) -> list[Product]:
        """As in R, terms go by their degree, and variables by their first appearance."""
        from formulaic import Formula  # which is slow to load
        from formulaic.errors import FormulaicError

        _refuse_a_vast_expansion(hidden)
        if re.search(r"%in%\s*\(", hidden):
            raise ModelError("Write a %in% (b + c) as a:b:c.")
        hidden = hidden.replace("%in%", ":")  # formulaic would add the right side as a term
        try:
            terms = Formula.from_spec(f"1 + {hidden}")
        except (FormulaicError, SyntaxError, StopIteration, ValueError, RecursionError) as error:
            reason = self.names.restore(str(error).partition("\n")[0])
            raise ModelError(f"The formula cannot be read: {reason} Try {_EXAMPLE}.") from None
        found = []
        for term in terms:
            if not hasattr(term, "factors"):
                raise ModelError("A group term needs brackets, as in (1 | id).")
            found.append([self.variable(f.expr) for f in term.factors if f.expr != "1"])
        order = {name: place for place, name in enumerate(self.expressions)}
        return list(dict.fromkeys(tuple(sorted(each, key=order.__getitem__)) for each in found))

    def groups(self, varying: list[tuple[str, str, str]]) -> dict[Product, tuple[Product, ...]]:
        """Group terms with the same grouping are merged, and each slope counts once."""
        found: dict[Product, tuple[Product, ...]] = {}
        for whole, inner, side in varying:
            slopes, groupings = self.terms(inner), list(filter(None, self.terms(side)))
            if not (slopes and groupings):
                raise ModelError("A group term needs an effect and a grouping, as in (1 | id).")
            if any(map(self.is_offset, [*slopes, *groupings])):
                raise ModelError("An offset cannot be part of a group term.")
            for grouping in groupings:
                found[grouping] = tuple(dict.fromkeys([*found.get(grouping, ()), *slopes]))
                if "||" not in whole and tuple(slopes) not in self.barred.get(grouping, ()):
                    self.barred.setdefault(grouping, []).append(tuple(slopes))
        return found

    def is_offset(self, term: Product) -> bool:
        trees = [self.expressions[name] for name in term]
        marked = any(isinstance(t, ast.Call) and function_name(t) == "offset" for t in trees)
        if marked and len(term) > 1:
            raise ModelError("An offset cannot be part of an interaction.")
        return marked


def _with_dot_expanded(right: str, taken: list[str], aliases: Iterable[str]) -> str:
    """`taken` are the texts of the response and of the groupings."""
    offsets = _OFFSET.findall(right)
    used = set(re.findall(r"\w+", " ".join([*taken, *offsets])))
    return _DOT.sub(f"({' + '.join(alias for alias in aliases if alias not in used) or 1})", right)


def parse_formula(formula: str, columns: Sequence[str] = ()) -> Parsed:
    """A dot stands for those of `columns` that are not in the response, an offset or a grouping."""
    reader = _FormulaReader()
    left, tilde, right = reader.names.hide(formula).partition("~")
    if not (left.strip() and tilde and right.strip()) or "~" in right:
        raise ModelError(f"A formula is a response, a ~ and the terms, as in {_EXAMPLE}.")
    response, varying = reader.variable(left), list(_group_terms(right))
    for whole, _, _ in varying:
        right = right.replace(whole, _GROUP_TERM, 1)
    if _DOT.search(right):
        taken = [left, *(side for *_, side in varying)]
        right = _with_dot_expanded(right, taken, map(reader.names.alias, columns))
    if () not in (terms := [x for x in reader.terms(right) if x != (_GROUP_TERM,)]):
        raise ModelError("These priors need an intercept. Remove the 0 or the -1 from the formula.")
    if len(terms) > MOST_TERMS + 1:
        raise ModelError(f"The formula has over {MOST_TERMS:,} terms.")
    groups = reader.groups(varying)
    shifts = tuple(term[0] for term in terms if reader.is_offset(term))
    if len(shifts) < len(set(_OFFSET.findall(right))):
        raise ModelError("An offset can only be added. To subtract one, write + offset(-z).")
    fixed = tuple(term for term in terms if term and term[0] not in shifts)
    every = [*fixed, *groups, *(term for each in groups.values() for term in each)]
    fixed = reader.with_lines(fixed, every)
    used = {name for term in (*fixed, *every) for name in term}
    if response in used:
        raise ModelError(f"{response!r} is on both sides of the formula.")
    kept = {k: tree for k, tree in reader.expressions.items() if k in {response, *shifts, *used}}
    named = [x for tree in reader.expressions.values() for x in names_in(tree) if x != _GROUP_TERM]
    return Parsed(response, fixed, groups, reader.barred, shifts, kept, list(dict.fromkeys(named)))


def parse_terms(text: str) -> list[Product]:
    """Those of a right-hand side alone, such as the label of a model."""
    reader = _FormulaReader()
    return list(filter(None, reader.terms(reader.names.hide(text))))
