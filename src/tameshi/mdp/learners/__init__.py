"""The built-in learners, in catalogue order."""

from tameshi.mdp.learners.double_q import DoubleQLearning
from tameshi.mdp.learners.dyna import DynaQ
from tameshi.mdp.learners.monte_carlo import MonteCarlo, MonteCarloControl
from tameshi.mdp.learners.q_learning import QLearning
from tameshi.mdp.learners.sarsa import ExpectedSarsa, Sarsa
from tameshi.mdp.learners.td import TD, NStepTD
from tameshi.mdp.learners.traces import SarsaLambda, TDLambda

ALL = (
    *(MonteCarlo, TD, NStepTD, TDLambda),
    *(MonteCarloControl, Sarsa, SarsaLambda, ExpectedSarsa, QLearning, DoubleQLearning, DynaQ),
)
