"""The failures that are reported as one message and an exit status, with no stack trace."""


class UserError(ValueError):
    """A mistake in the input or the options. The message names the cause."""

    status = 2


class BudgetError(UserError):
    """Work that cannot fit its time or memory. The message names settings that would."""

    status = 3
