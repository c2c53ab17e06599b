"""Live agents: policies that choose real arms."""
