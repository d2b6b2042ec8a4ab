name: gemma2-9b
aliases:
  default: google/gemma-2-9b-it
  ollama: gemma2:9b
  openrouter: google/gemma-2-9b-it
context: 8192
