"""Finding where a space is wrong for a forward model."""
