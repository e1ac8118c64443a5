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
