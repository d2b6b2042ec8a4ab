name: lay_summary
format: plos
# The test split withholds its summaries, so published work uses the validation split.
hub: {path: BioLaySumm/BioLaySumm2025-PLOS, split: validation}
max_tokens: 512
