"""The errors that a user can act on. The command prints each as one line."""


class CrowdmeshError(Exception):
    """Something outside the program's control went wrong, and the message says what."""


class InputError(CrowdmeshError, ValueError):
    """An input cannot be used. The message names the file or argument, then the cause."""

    def __init__(self, source: object, cause: str) -> None:
        super().__init__(str(source), cause)

    def __str__(self) -> str:
        return ": ".join(self.args)
