"""Models behind an OpenAI-compatible server. Only this folder needs the openai package."""
