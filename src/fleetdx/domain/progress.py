"""How long work tells its caller where it stands."""

from collections.abc import Callable

Progress = Callable[[float, str], None]
"""Called with the share done, and the step in hand."""

OpenEndedProgress = Callable[[float | None, str], None]
"""The same for work whose end may not be known."""
