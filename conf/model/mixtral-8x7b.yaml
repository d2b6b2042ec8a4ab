name: mixtral-8x7b
aliases:
  default: mistralai/Mixtral-8x7B-Instruct-v0.1
  ollama: mixtral:8x7b
  openrouter: mistralai/mixtral-8x7b-instruct
