"""Many results over time: where each point changed level, and what changed in the set-up then."""
