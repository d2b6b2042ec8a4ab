name: llama3-8b
aliases:
  default: meta-llama/Llama-3.1-8B-Instruct
  ollama: llama3.1:8b
  openrouter: meta-llama/llama-3.1-8b-instruct
  together: meta-llama/Meta-Llama-3.1-8B-Instruct-Turbo
