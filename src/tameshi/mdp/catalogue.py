"""Every kind of MDP and learner that an experiment file can name."""

from tameshi.core.declaration import create_catalogue
from tameshi.mdp import learners, problems
from tameshi.mdp.learner import Learner
from tameshi.mdp.problem import MDP

MDPS = create_catalogue(MDP, problems.ALL)
LEARNERS = create_catalogue(Learner, learners.ALL)
