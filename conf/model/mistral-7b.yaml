name: mistral-7b
aliases:
  default: mistralai/Mistral-7B-Instruct-v0.3
  ollama: mistral:7b
  openrouter: mistralai/mistral-7b-instruct-v0.3
