"""A regression problem whose first two inputs matter."""

import numpy as np

from contend import Regressor


def ripple(X):
    return np.sin(4 * X[:, 0]) * np.cos(3 * X[:, 1])


def sample(rows, inputs=2, noise=0.1, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (rows, inputs))
    return X, ripple(X) + noise * rng.normal(size=rows)


def learned(X, y, **arguments):
    return Regressor(random_state=0, **arguments).partial_fit(X, y)


def error(model, truth=ripple, where=lambda X: X):
    """The squared error over the variance, on new points."""
    X = where(sample(2000, model.n_features_in_, seed=99)[0])
    return np.mean((model.predict(X) - truth(X)) ** 2) / np.var(truth(X))
