name: gpt-4o-mini
provider: openai
aliases:
  openrouter: openai/gpt-4o-mini
