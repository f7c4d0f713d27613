from .averaging.api import average as average
from .checks.compare import compare as compare
from .checks.describe import describe as describe
from .checks.diagnose import diagnose as diagnose
from .core.errors import BayesbedError as BayesbedError
from .core.errors import FitError as FitError
from .core.errors import InputError as InputError
from .core.forecast import Forecast as Forecast
from .core.progress import show_progress as show_progress
from .core.spec import Spec as Spec
from .members.series import Member as Member
from .pipeline.backtest import backtest as backtest
from .pipeline.fit import fit as fit
from .pipeline.fit import refit as refit
from .pipeline.publish import write_report as write_report
from .pipeline.routine import forecast as forecast
from .pipeline.routine import issue as issue
from .pipeline.run import Run as Run
from .pipeline.run import load as load
from .pipeline.upkeep import history as history
from .pipeline.upkeep import rename as rename
from .pipeline.upkeep import retire as retire
from .pipeline.upkeep import undo as undo
from .reading.read import read as read
from .simulation.examples import example as example

__version__: str
