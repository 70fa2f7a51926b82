"""Symbolic execution and loop solving, which every front end shares."""
