"""From series to a trained, saved encoder."""
