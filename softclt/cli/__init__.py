"""The commands. Only this package knows Hydra and W&B."""
