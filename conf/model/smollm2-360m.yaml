name: smollm2-360m
aliases:
  default: HuggingFaceTB/SmolLM2-360M-Instruct
