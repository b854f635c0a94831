"""Runs the engine in a worker process. docs/sandbox.md has the threat model.

In the host: `backend` (restarts) over `connection` (calls) over `process` (start and end).
In the worker: `worker`. `messages` is what they say.
"""
