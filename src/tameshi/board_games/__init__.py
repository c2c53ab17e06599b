"""Two-player board games: rules, exact solutions, players and matches."""
