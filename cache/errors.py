"""The exceptions that users are meant to see."""


class OrfkitError(Exception):
    """A problem that the user can put right. The message names the file, the cause and the remedy."""


class DamagedIndex(OrfkitError):
    """A cache's index.json cannot be read."""


class RowError(OrfkitError):
    """A fault in one row of a table. A caller that knows the row's number can add it to the message."""

    def __init__(self, source: object, id: str, fault: str, number: int | None = None) -> None:
        self.source, self.id, self.fault = source, id, fault
        where = f"{source}, row {number}" if number else f"{source}"
        super().__init__(f"{where}: the row of '{id}' {fault}")
