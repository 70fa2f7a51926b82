import subprocess
import sys

import numpy as np
import pytest

from kernelcast.learning.shipped import read_prior
from kernelcast.learning.trees import fit_trees


def one_at_a_time(trees, inputs):
    return np.concatenate([trees(row[None]) for row in inputs])


@pytest.mark.parametrize("columns", [0, 1, 7])
@pytest.mark.parametrize("settings", [{"max_depth": 9}, {"max_depth": 6, "gamma": 0.3}])
def test_few_rows_get_the_bits_that_xgboost_gives_many(columns, settings):
    rng = np.random.default_rng(0)
    inputs = rng.integers(-3, 4, (400, columns)) / 3  # so that rows lie on the thresholds
    trees = fit_trees(inputs, np.sin(3 * inputs).sum(axis=1) + rng.random(400), 0, 60, **settings)
    assert np.array_equal(one_at_a_time(trees, inputs), trees(inputs))
    assert trees(inputs[:0]).shape == (0,)


def test_the_shipped_trees_too():
    import xgboost  # noqa: F401

    for (part,) in read_prior("hls").pools.values():
        inputs = np.random.default_rng(0).normal(size=(30, len(part.encoding.names)))
        assert np.array_equal(one_at_a_time(part.trees, inputs), part.trees(inputs))


def test_a_small_prediction_imports_no_learning_library():
    script = (
        "import sys, kernelcast as kc; kc.predict(kc.load_kernel('examples/matmul'), device='l4');"
        "print({'xgboost', 'sklearn', 'scipy', 'mlflow'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
