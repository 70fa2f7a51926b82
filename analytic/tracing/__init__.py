"""Compiles a function of one row into a tape of its arithmetic.

The rules of counting and timing are written once, for columns. On one row, nearly all of their time
goes into walking the program and into NumPy's fixed cost for each call. So a row is run once on
stand-ins that record what happens to the columns that vary from call to call. All else folds into
constants. Wherever Python looks at a recorded value, the tape gets a guard, and a row that fails a
guard goes through the rules themselves. A tape can therefore be useless, but not wrong.

Code that runs under a recording takes `np` from here. It keeps a tape useful if it indexes plain
arrays with `arrays.at`, does not write recorded values into them, and wraps in `one_step` what has
to look at values that change.
"""

from typing import TYPE_CHECKING

from kernelcast.analytic.tracing.compiled import Budget, Compiled
from kernelcast.analytic.tracing.traced import one_step, recordable
from kernelcast.analytic.tracing.values import is_traced

if TYPE_CHECKING:
    import numpy as np
else:
    from kernelcast.analytic.tracing import numpy as np

__all__ = ["Budget", "Compiled", "is_traced", "np", "one_step", "recordable"]
