"""Errors that are the input's fault. The CLI prints them without a traceback."""


class ShapeyardError(Exception):
    """Something that the user can put right. The message names the file or key, and the cause."""


class ConfigError(ShapeyardError):
    """A wrong name, key or value in a pipeline, an experiment or a manifest."""


class CombinationError(ConfigError):
    """Components that are each valid but cannot work together."""


class DataError(ShapeyardError):
    """An image or annotation that cannot be read, or data that cannot be trained on."""


class ModelError(ShapeyardError):
    """A model file that is damaged, foreign or from a newer release."""
