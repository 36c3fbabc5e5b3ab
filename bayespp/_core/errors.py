"""What bayespp raises and warns."""


class ModelError(ValueError):
    """A model, or its data, cannot give the answer that was asked for."""


class InferenceWarning(UserWarning):
    """An answer was given, but there is reason to doubt it."""
