import pytest

from dispatcher.secrets import is_secret_name

SECRET = """GH_TOKEN GITHUB_PAT ANTHROPIC_API_KEY AWS_SECRET_ACCESS_KEY AWS_ACCESS_KEY_ID PGPASSWORD
    MYSQL_PWD DB_PASS npm_config__authToken SENTRY_DSN GOOGLE_APPLICATION_CREDENTIALS STRIPE_APIKEY
    SSH_AUTH_SOCK SLACK_WEBHOOK_URL TOKEN"""
PLAIN = """PATH PWD OLDPWD HOME GIT_AUTHOR_NAME MAX_THINKING_TOKENS TOKENIZERS_PARALLELISM KEYMAP
    MONKEY COMPASS_DIR GIT_CONFIG_KEY_0 GIT_ASKPASS WARP_TICKET"""


@pytest.mark.parametrize("name", SECRET.split() + PLAIN.split())
def test_a_name_is_that_of_a_secret_or_not(name):
    assert is_secret_name(name) == (name in SECRET.split())
