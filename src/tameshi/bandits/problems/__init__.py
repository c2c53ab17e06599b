"""The built-in bandit problems, in catalogue order."""

from tameshi.bandits.problems.classic import Bernoulli, Gaussian
from tameshi.bandits.problems.continuous import Beta, Exponential, Uniform
from tameshi.bandits.problems.discrete import Cards, Discrete, Poisson, Resampled
from tameshi.bandits.problems.fitted import FittedMeans, FittedRates
from tameshi.bandits.problems.mixed import Mixed
from tameshi.bandits.problems.reward_table import RewardTable

ALL = (
    *(Bernoulli, Gaussian, Uniform, Beta, Exponential),
    *(Poisson, Cards, Discrete, Resampled, Mixed, RewardTable),
    *(FittedRates, FittedMeans),
)
