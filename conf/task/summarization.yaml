name: summarization
format: pubmed
hub: {path: ccdv/pubmed-summarization, name: document, split: test}
max_tokens: 512
