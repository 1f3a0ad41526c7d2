"""A stand-in for Anthropic's and OpenAI's APIs: a scripted agent, a cache, a meter and errors."""
