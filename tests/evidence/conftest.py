from tests.landing.conftest import night, repo

__all__ = ["night", "repo"]
