"""Random views of a batch. Every draw comes from a generator that the caller passes."""
