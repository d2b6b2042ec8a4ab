# FActScore: the five best passages of the topic's article, a language model as judge, and a penalty for few facts.
name: factscore
needs: [llm, knowledge]
length_penalty: 10
lanes:
  cot:
    judge: llm
    steps:
      - {stage: knowledge, evidence: topic_article}
