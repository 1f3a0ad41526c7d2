"""The files and folders of a project from which agent programs take settings and instructions."""

SETTINGS = (
    *(f".claude/{name}" for name in ("settings.json", "settings.local.json", "CLAUDE.md")),
    *(f".claude/{name}" for name in ("agents", "commands", "hooks", "rules", "skills")),
    *(f".codex/{name}" for name in ("config.toml", "hooks.json", "rules")),
    *("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", "AGENTS.override.md", ".mcp.json"),
    *("GEMINI.md", ".gemini/settings.json", "opencode.json"),
)
