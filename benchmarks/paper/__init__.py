"""The experiments and figures of "Regularization from examples ...: topology matters" (2021)."""
