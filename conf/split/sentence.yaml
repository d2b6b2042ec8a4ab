kind: sentence
