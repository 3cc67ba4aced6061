"""Every error that fleetdx raises on purpose. Each message names the place, the cause and the fix."""


class FleetdxError(Exception):
    """The root of the tree."""


class InputError(FleetdxError, ValueError):
    """A file, message or setting that cannot be used as it is."""

    @classmethod
    def at(cls, source: object, line: int | None, cause: str) -> "InputError":
        """
        >>> print(InputError.at("history.csv", 7, "the row has 3 cells and the header has 5"))
        history.csv, line 7: the row has 3 cells and the header has 5
        """
        return cls(f"{source}: {cause}" if line is None else f"{source}, line {line}: {cause}")


class TooFewCasesError(InputError):
    """A history that is sound, but does not yet hold enough to learn from."""


class ModelError(InputError):
    """A model that is damaged, or written by a newer fleetdx."""


class NotFoundError(FleetdxError):
    """No such case, escalation, model or token."""


class ConflictError(FleetdxError):
    """Someone else holds or has changed what was asked for."""


class UnavailableError(FleetdxError):
    """A server or disk that the work needs is out of reach. Nothing was acknowledged; retrying is safe."""
