"""Turns idl/*.webidl into Python, C++, JSON Schema and Markdown."""
