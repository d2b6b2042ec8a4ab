name: llama3-70b
aliases:
  default: meta-llama/Llama-3.1-70B-Instruct
  ollama: llama3.1:70b
  openrouter: meta-llama/llama-3.1-70b-instruct
  together: meta-llama/Meta-Llama-3.1-70B-Instruct-Turbo
