"""Multi-armed bandits: problems, policies and the simulation kernel."""
