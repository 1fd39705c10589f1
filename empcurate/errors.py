"""The errors a caller can act on. A message is one sentence: the cause, then the remedy."""


class EmpcurateError(Exception):
    """Base of every error that empcurate raises on purpose."""


class InputError(EmpcurateError):
    """A setting, file or folder is unusable. The command line exits with 2."""


class RunStopped(EmpcurateError):
    """A run ended early and resumes when repeated. The command line exits with 1."""


def missing_extra(feature: str, extra: str) -> InputError:
    return InputError(
        f"{feature} needs the '{extra}' extra; run `pip install '.[{extra}]'` in empcurate's clone."
    )
