"""Vendor libraries' operators, which have no source to read."""
