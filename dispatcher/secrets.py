"""What counts as a secret."""

import re

_ANYWHERE = re.compile("SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL")
_AS_A_WORD = re.compile(
    r"(?:TOKEN|(?:API|ACCESS|PRIVATE)KEY|(?:^|_)(?:KEY|PASS|PAT|AUTH|COOKIE|DSN|JWT|WEBHOOK))(?:_|$)"
    r"|_PWD$|(?:API|ACCESS|PRIVATE)_KEYS|CONNECTION_?STRING"
)
_GIT_SETTING = re.compile(r"GIT_CONFIG_KEY_\d+")  # git refuses to run with one of these missing


def is_secret_name(name: str) -> bool:
    """Whether a variable is named like a secret, as `GH_TOKEN` is and `MAX_TOKENS` is not."""
    words = re.sub("[^A-Z0-9]+", "_", name.upper())
    is_named_so = _ANYWHERE.search(words) or _AS_A_WORD.search(words)
    return bool(is_named_so) and not _GIT_SETTING.fullmatch(words)
