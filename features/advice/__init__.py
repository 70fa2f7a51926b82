"""Explanations of one configuration: where its time goes, and what would help."""
