"""Every name that bayespp takes from inside PyMC and PyTensor.

None is promised to stay, so pyproject.toml caps the minor versions of both. After an upgrade, an
import that broke is mended here alone.
"""

from pymc.distributions import continuous, multivariate
from pymc.distributions.censored import CensoredRV
from pymc.distributions.custom import CustomDistRV, CustomSymbolicDistRV
from pymc.distributions.distribution import DiracDeltaRV, PartialObservedRV, SymbolicRandomVariable
from pymc.distributions.distribution import _support_point as support_point_rules
from pymc.distributions.mixture import _BaseMixtureRV as BaseMixtureRV
from pymc.distributions.mixture import _HurdleRV as HurdleRV
from pymc.distributions.shape_utils import _change_dist_size as resize_rules
from pymc.distributions.shape_utils import change_dist_size
from pymc.distributions.simulator import SimulatorRV
from pymc.distributions.transforms import CholeskyCovPacked, ordered
from pymc.distributions.transforms import _default_transform as default_transform
from pymc.distributions.truncated import TruncatedRV
from pymc.initial_point import make_initial_point_expression
from pymc.logprob.abstract import _logcdf as logcdf_rules
from pymc.logprob.abstract import _logprob as logprob_rules
from pymc.logprob.transforms import (
    ChainedTransform,
    CircularTransform,
    IntervalTransform,
    LogOddsTransform,
    LogTransform,
    Transform,
)
from pymc.logprob.utils import CheckParameterValue, ParameterValueError
from pymc.model.core import FrozenModel
from pymc.pytensorf import compile as compile_with_pymc
from pymc.pytensorf import rewrite_pregrad
from pymc.variational.minibatch_rv import MinibatchRandomVariable
from pytensor import scalar
from pytensor.compile.builders import OpFromGraph
from pytensor.compile.mode import Mode as CompileMode
from pytensor.compile.ops import DeepCopyOp, TypeCastingOp
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.conditional.op import IfElse
from pytensor.gradient import DisconnectedType, NullTypeGradError
from pytensor.graph.basic import Apply, Constant, Variable, equal_computations
from pytensor.graph.op import Op
from pytensor.graph.replace import clone_replace, graph_replace
from pytensor.graph.rewriting.basic import in2out, node_rewriter
from pytensor.graph.rewriting.utils import rewrite_graph
from pytensor.graph.traversal import ancestors, graph_inputs, toposort
from pytensor.graph.utils import MethodNotDefined
from pytensor.link.basic import JITLinker
from pytensor.raise_op import CheckAndRaise
from pytensor.scalar import Cast, ScalarType
from pytensor.scalar.loop import ScalarLoop
from pytensor.scan.op import Scan
from pytensor.sparse import math as sparse_math
from pytensor.tensor import basic as tensor_basic
from pytensor.tensor import subtensor
from pytensor.tensor.basic import ScalarFromTensor, TensorFromScalar
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.elemwise import CAReduce, DimShuffle, Elemwise
from pytensor.tensor.extra_ops import CumOp, Repeat, SearchsortedOp
from pytensor.tensor.linalg.decomposition.cholesky import Cholesky
from pytensor.tensor.linalg.decomposition.eigen import Eigh
from pytensor.tensor.linalg.inverse import MatrixInverse
from pytensor.tensor.linalg.solvers.general import Solve
from pytensor.tensor.linalg.solvers.psd import CholeskySolve
from pytensor.tensor.linalg.solvers.triangular import SolveTriangular
from pytensor.tensor.linalg.summary import Det, SLogDet
from pytensor.tensor.math import Dot, ProdWithoutZeros, Sum
from pytensor.tensor.random import basic as random_basic
from pytensor.tensor.random.basic import BernoulliRV, BinomialRV, CategoricalRV
from pytensor.tensor.random.op import RandomVariable
from pytensor.tensor.random.type import RandomType
from pytensor.tensor.shape import Reshape, Shape, Shape_i, SpecifyShape
from pytensor.tensor.sort import ArgSortOp, SortOp
from pytensor.tensor.subtensor import AdvancedSubtensor
from pytensor.tensor.type import DenseTensorType

SPARSE_PRODUCTS = (sparse_math.Dot, sparse_math.StructuredDot)
