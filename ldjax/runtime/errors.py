"""The one error that users are meant to see."""

from collections.abc import Collection
from itertools import islice


class InputError(ValueError):
    """A file, array or option that ldjax cannot use. The message names the cause.

    Examples:
        >>> try:
        ...     ldjax.simulate("model.h5", 0)
        ... except ldjax.InputError as error:
        ...     print(error)
        the number of people must be a whole number from 1 to 1,000,000, not 0
    """


def listed(names: Collection[str], most: int = 30) -> str:
    """The first `most` names for a message, and the number of the rest."""
    rest = len(names) - most
    return ", ".join(islice(names, most)) + (f" and {rest:,} more" if rest > 0 else "")
