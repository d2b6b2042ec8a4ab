name: open_generation
format: bioasq
hub: {path: jmhb/BioASQ, split: summary, revision: 8eb56db5f3f43ce7c4102169b24158ad2dc53a74}
max_tokens: 384
