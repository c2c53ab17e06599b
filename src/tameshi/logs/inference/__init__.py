"""Statistical inference from a log: estimates, intervals, validity checks and the winner."""
