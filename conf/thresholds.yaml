# Fitted by `factbench audit fit=true`; docs/results.md has the command. A key is a model, and for an LLM its prompt.
MoritzLaurer/DeBERTa-v3-large-mnli-fever-anli-ling-wanli:
  weights: [0.248, 2.169, -0.765]
  floor: 0.2
  support: 0.5
  contradict: 0.984
google/flan-t5-large 2a981e72b948:
  weights: [0.504, 2.19, -1.536]
  floor: 0.2
  support: 0.5
  contradict: null
