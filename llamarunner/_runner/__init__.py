"""The public runner and its life cycle."""
