"""Telling a component's kind, without importing the interfaces and the libraries behind them."""

_INTERFACES = {
    "WindowDescriptor": "descriptor",
    "LocalDescriptor": "descriptor",
    "Codebook": "codebook",
    "Learner": "learner",
    "Detector": "detector",
    "Reader": "reader",
}


def kind_of(component: object) -> str | None:
    """The kind whose interface a class derives from, if any."""
    for base in getattr(component, "__mro__", ()):
        if base.__module__.startswith("shapeyard.") and base.__name__ in _INTERFACES:
            return _INTERFACES[base.__name__]
    return None
