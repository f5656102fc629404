"""The message for an optional dependency that is not installed."""

import importlib


def require_extra(extra: str, purpose: str, module: str) -> None:
    """Raise unless `module`, which comes with the named extra, imports."""
    try:
        importlib.import_module(module)
    except ImportError as error:
        raise ImportError(f'{purpose} needs {module}: pip install "jaxtopo[{extra}]"') from error
