# Each command takes the groups that it needs. `factbench --cfg job` shows every setting with its default.
defaults:
  - task: rag
  - model: smollm2-360m
  - split: llm
  - judge: local
  - knowledge: none
  - protocol: default
  - engine: local
