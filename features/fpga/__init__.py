"""The plugins for FPGAs."""
