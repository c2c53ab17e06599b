"""The built-in MDPs, in catalogue order."""

from tameshi.mdp.problems.blackjack import Blackjack
from tameshi.mdp.problems.cards import HigherCard, TwoCardSum
from tameshi.mdp.problems.environment import Gymnasium
from tameshi.mdp.problems.grid import GridWorld
from tameshi.mdp.problems.table import Table
from tameshi.mdp.problems.walks import Gambler, RandomWalk

ALL = (HigherCard, TwoCardSum, Table, GridWorld, RandomWalk, Gambler, Blackjack, Gymnasium)
