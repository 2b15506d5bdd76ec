"""Why training may be refused. A search scores such settings as poor, and goes on."""

from hopstack.messages import InputError


class DivergedError(InputError):
    """The loss is no longer a number."""


class TooLargeError(InputError):
    """Training would need more memory than there is."""
