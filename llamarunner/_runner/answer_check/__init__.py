"""Checks an answer against a schema in a process of its own: `check` starts `validator`."""
