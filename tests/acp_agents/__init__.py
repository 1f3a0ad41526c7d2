"""The real OpenCode, Gemini CLI, Copilot and pi. scripts/test-acp-agents runs these."""
