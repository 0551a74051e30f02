"""What a user should know about a run that goes on regardless."""

import logging

LOGGER = logging.getLogger("ldjax")


def notice(text: str) -> None:
    """Log as a warning, which Python shows on standard error unless told otherwise."""
    LOGGER.warning("%s", text)
