# FActScore-turbo: the n best passages of k articles, a language model as judge, and no length penalty.
name: turbo
needs: [llm, knowledge]
k: 3
n: 5
lanes:
  cot:
    judge: llm
    steps:
      - {stage: knowledge, evidence: search}
