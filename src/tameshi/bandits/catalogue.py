"""The bandit problems and policies that an experiment file can name, by kind."""

from tameshi.bandits import policies, problems
from tameshi.bandits.policy import Policy
from tameshi.bandits.problem import Problem
from tameshi.core.declaration import create_catalogue

PROBLEMS = create_catalogue(Problem, problems.ALL)
POLICIES = create_catalogue(Policy, policies.ALL)
BUILT_IN_POLICIES = {each.kind: each for each in policies.ALL}
