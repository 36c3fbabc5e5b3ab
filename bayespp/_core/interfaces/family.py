"""The plug-in interface: what a kind of model tells the verbs that its PyMC graph cannot."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, Protocol

from bayespp._core.arrays import Array
from bayespp._core.inputs.alignment import Indexes
from bayespp._core.interfaces.closed_form import ClosedForm
from bayespp._core.interfaces.data_signature import DataSignature
from bayespp._core.interfaces.linear_predictor import LinearPredictor
from bayespp._core.interfaces.matrices import NamedMatrices
from bayespp._core.interfaces.posterior import Posterior
from bayespp._core.results.diagnostics import Diagnostic
from bayespp._core.results.result import FrozenDict

type Question = Literal["evidence", "moments"]


class Curve(NamedTuple):
    """The data of a model of y along one x. A `dated` x counts days since 1970.

    If x is `fixed` in the model as a constant, there are no predictions at other values.
    """

    x: Array
    y: Array
    names: tuple[str, str]
    dated: bool = False
    errors: Array | None = None
    fixed: bool = False


class Scalable(NamedTuple):
    """A model at any `prior_scale`, the `null` that it is tested against, and the usual scales."""

    build: Callable[[float], Any]
    null: Any
    defaults: tuple[float, ...]
    least: float = 0.0


class Family(Protocol):
    """Every `Model` has one, and the verbs ask it rather than test for a kind of model.

    The defaults suit a plain PyMC model. A subclass overrides what it knows better.
    """

    title: str
    reported: tuple[str, ...] = ()  # the variables of interest, if not the free ones
    classes: tuple[Any, ...] | None = None  # the labels of the target's values 0, 1, ...
    event: Any = None  # of two classes, the one whose odds the effects are on
    indexes: Indexes = ()  # the pandas labels of the rows
    closed_form: ClosedForm | None = None
    signature: DataSignature | None = None  # if it is known without the graph
    default_scale: float | None = None  # that of its effects, where other spellings have another
    censored: int | None = None  # how many rows give only a bound, if that is known
    curve: Curve | None = None
    is_as_written: bool = False  # whether the user wrote the PyMC model, whose graph then says most
    priors_in_words: str = ""  # a sentence for a report, with citations as (Author 2000)
    unit: str | None = None  # the variable in whose units the priors of the effects are stated
    link: str = "identity"
    effects: tuple[str, ...] = ()  # the variables that are coefficients on the scale of the link
    by_group: tuple[str, ...] = ()  # the variables that would bury the others in a printout
    # Inputs that the PyMC model holds as constants, under the names that `encode` gives them.
    training_arrays: Mapping[str, Array] = FrozenDict()
    # The training rows as a query, if a new observation there differs from those that were made.
    training_query: Any = None

    @property
    def matrices(self) -> NamedMatrices | None:
        """The model without its graph, if it is a generalised linear one."""
        return None

    def encode(self, inputs: Any) -> Any:
        """Turn the inputs that a user gives into those of the PyMC model."""
        return inputs

    def query_names(self) -> set[str]:
        """The columns of a table that `encode` takes. It may then return more than is read."""
        return set()

    def interpret(self, posterior: Posterior) -> Posterior:
        """Put draws of the PyMC model into the user's terms."""
        return posterior

    def axis_labels(self, variable: str) -> Sequence[Sequence[Any]]:
        """Names for the entries along each axis of a variable, if it has any."""
        return ()

    def query_notes(self, inputs: Any) -> list[Diagnostic]:
        """What to know about predictions at these inputs."""
        return []

    def data_notes(self) -> list[Diagnostic]:
        """What to know about how the data were read. Every fit carries these."""
        return []

    def equation(self, posterior: Posterior) -> str | None:
        """The fitted curve as a Python expression in x, if the model is a curve of ours."""
        return None

    def printing_advice(self, posterior: Posterior) -> list[str]:
        """Lines to follow the table of a fit."""
        return []

    def linear_predictor(self) -> LinearPredictor | None:
        """None unless the model has a formula."""
        return None

    def model_doubts(self, posterior: Posterior) -> list[Diagnostic]:
        """The ways in which the data contradict the model, each with the change to make."""
        return []

    def numeric_inputs(self) -> Mapping[str, Array]:
        """Those with a value for each row, along which the errors should show no pattern."""
        return {}

    def remedies(self) -> Mapping[str, str]:
        """What to try for each kind of misfit, in words that suit the likelihood."""
        return {}

    def scalable(self) -> Scalable | None:
        """None unless the priors have one width to vary."""
        return None

    def evidence_notes(self) -> list[Diagnostic]:
        """What to know about the priors, on which the evidence depends."""
        return []

    def restore(self, idata: Any) -> Any:
        """Turn a trace that a user brings into one of the PyMC model."""
        return idata

    def former_meaning(self) -> str | None:
        """Why draws that were stored without their density are of another model, if they are."""
        return None

    def refusal(self, question: Question) -> str | None:
        """Why the model has no evidence, or its posterior no moments. None if it has."""
        return None
