"""A HOME and an environment in which the real programs know only the stand-in."""

import json
import os
from pathlib import Path

_CODEX = """\
model = "{model}"
model_provider = "stand-in"
project_doc_max_bytes = 200000
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features.plugins = false
features.apps = false

[model_providers.stand-in]
name = "stand-in"
base_url = "{url}/v1"
env_key = "OPENAI_API_KEY"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 2
"""


def require_isolation():
    routes = Path("/proc/net/route").read_text().splitlines()[1:]
    if routes or not os.environ["HOME"].startswith("/var/tmp/warp-agents."):
        raise SystemExit("The real agent programs run only under scripts/isolated.")


def make_home(home, provider, claude_model="claude-opus-5", codex_model="gpt-6-astra"):
    """Returns the environment."""
    require_isolation()
    (home / ".codex").mkdir(parents=True)
    (home / ".codex/config.toml").write_text(_CODEX.format(url=provider.url, model=codex_model))
    (home / ".gitconfig").write_text("[user]\nname = test\nemail = test@example.invalid\n")
    return {
        **os.environ,
        "HOME": str(home),
        "ANTHROPIC_BASE_URL": provider.url,
        "ANTHROPIC_MODEL": claude_model,
        "ANTHROPIC_API_KEY": "dummy",
        "OPENAI_API_KEY": "dummy",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    }


def add_acp_agents(home, provider):
    """Settings for OpenCode, Gemini CLI, Copilot and pi. Returns more of the environment."""
    settings = {
        ".config/opencode/opencode.json": {
            "model": "anthropic/claude-opus-5",
            "provider": {"anthropic": {"options": {"baseURL": f"{provider.url}/v1"}}},
        },
        ".gemini/settings.json": {
            "model": {"name": "gemini-2.5-pro"},
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False},
        },
        ".pi/agent/models.json": {"providers": {"anthropic": {"baseUrl": provider.url}}},
        ".pi/agent/settings.json": {
            "defaultProvider": "anthropic",
            "defaultModel": "claude-opus-5",
        },
    }
    for name, values in settings.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(json.dumps(values))
    return {
        "OPENCODE_DISABLE_AUTOUPDATE": "1",
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
        "GEMINI_API_KEY": "dummy",
        "GOOGLE_GEMINI_BASE_URL": provider.url,
        "COPILOT_AUTO_UPDATE": "false",
        "COPILOT_MODEL": "gpt-4.1",
        "COPILOT_OFFLINE": "true",
        "COPILOT_PROVIDER_API_KEY": "dummy",
        "COPILOT_PROVIDER_BASE_URL": f"{provider.url}/v1",
        "PI_OFFLINE": "1",
    }
