name: longfact
format: longfact
hub: {path: claserken/longfact, split: train}
max_tokens: 1024
