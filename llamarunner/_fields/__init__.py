"""Turns flat fields and users' files into options."""
