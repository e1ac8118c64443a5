from . import gp as gp
from .base.parameters import Choice as Choice
from .base.parameters import Integer as Integer
from .base.parameters import Real as Real
from .base.records import History as History
from .base.records import Measurement as Measurement
from .base.records import Pair as Pair
from .base.records import Trial as Trial
from .base.records import TrialState as TrialState
from .base.result import Result as Result
from .base.result import Status as Status

__version__: str
from .base.errors import NoMoreTrials as NoMoreTrials
from .base.errors import ObjectiveError as ObjectiveError
from .methods.gp_newton import GPNewton as GPNewton
from .running.minimize import maximize as maximize
from .running.minimize import minimize as minimize
from .running.optimizer import Optimizer as Optimizer
