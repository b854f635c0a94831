"""Adapters for other frameworks. Each needs its extra, and is imported only when used."""
