"""Random variates for a policy's hooks, as `tm.rng`. Each function takes `run.rng` first.

The seed controls them, so results do not depend on the number of workers. In plain Python they
take a `numpy.random.Generator`. Invalid parameters give NaN.
"""

from tameshi.engine.rng.distributions import beta, binomial, gamma, normal, uniform

__all__ = ["beta", "binomial", "gamma", "normal", "uniform"]
