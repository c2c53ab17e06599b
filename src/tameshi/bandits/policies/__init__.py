"""The built-in policies. Each is one class, listed here in the order that the catalogue shows."""

from tameshi.bandits.policies.adversarial import Exp3, Exp3IX, TsallisINF
from tameshi.bandits.policies.auto import Auto
from tameshi.bandits.policies.baselines import Fixed, Oracle, Random, RoundRobin
from tameshi.bandits.policies.bayesian import BayesOptimal, Gittins
from tameshi.bandits.policies.challengers import TopTwoThompson
from tameshi.bandits.policies.change_detection import CusumUCB
from tameshi.bandits.policies.elimination import SequentialHalving, SuccessiveElimination
from tameshi.bandits.policies.gradient import Gradient
from tameshi.bandits.policies.greedy import (
    EpsilonGreedy,
    EpsilonOverT,
    ExploreThenCommit,
    Greedy,
    PrimitiveMonteCarlo,
)
from tameshi.bandits.policies.kl import IMED, KLUCB, BayesUCB
from tameshi.bandits.policies.lucb import LUCB
from tameshi.bandits.policies.nonstationary import (
    DiscountedThompson,
    DiscountedUCB,
    SlidingWindowThompson,
    SlidingWindowUCB,
)
from tameshi.bandits.policies.softmax import Softmax
from tameshi.bandits.policies.thompson import Thompson, ThompsonUnknownVariance
from tameshi.bandits.policies.ucb import MOSS, UCB1
from tameshi.bandits.policies.variance import UCBV, UCBTuned

ALL = (
    *(Oracle, Fixed, Random, RoundRobin),
    *(Greedy, ExploreThenCommit, PrimitiveMonteCarlo, EpsilonGreedy, EpsilonOverT),
    Softmax,
    Gradient,
    *(UCB1, MOSS),
    *(UCBTuned, UCBV),
    *(KLUCB, BayesUCB, IMED),
    *(Thompson, ThompsonUnknownVariance),
    Auto,
    *(Gittins, BayesOptimal),
    *(Exp3, Exp3IX, TsallisINF),
    *(SlidingWindowUCB, DiscountedUCB, SlidingWindowThompson, DiscountedThompson),
    CusumUCB,
    *(SuccessiveElimination, SequentialHalving),
    *(LUCB, TopTwoThompson),
)
