"""The plugins for GPUs."""
