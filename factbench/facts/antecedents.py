"""Makes a sentence that opens with a pronoun stand alone."""

import re

from factbench.text.grammar import lower_first, subject, upper_first

_PRONOUN = re.compile(
    r"""(?ix)^(?P<opening>(?:in|by|as|at|for|when|once|if|after|during|although|while)\b[^,]{0,60},\ )?
    (?:(?P<owner>its|their|his|her)|(?P<is>it's)|it|they|he|she
      |th(?:is|ese)\ (?:drug|medication|medicine|agent|disease|disorder|condition|syndrome|protein|gene|enzyme|virus
        |vaccine|tool|method|technique|algorithm|project|database|compound|antibody|test|complex)s?(?=\ (?:\w+s|\w+ed|are|can|may|have|also)\b)
    )(?=\ )"""
)
# In these, "it" stands for nothing.
_EMPTY_IT = re.compile(
    r"(?i)\bit(?:'s| is| was| has been| can be| may be| should be| remains) (?:\w+ ){0,2}?"
    r"(?:\w+ (?:that|whether|how|why)|(?:important|essential|crucial|possible|necessary|best|advisable|recommended|difficult|safe) to)\b"
    r"|\bit (?:seems|appears) that"
)
_DEMONSTRATIVE = re.compile(
    r"(?i)^(?:this|these|that|those|such|both)\b(?! (?:study|trial|paper|article|review|research|patient|work|report|case))"
)
_ASPECT_OF = re.compile(
    r"(?i)^the (?:\w+ )?(?:aim|goal|purpose|role|function|basis|(?:mechanism|mode) of action|mechanism|effect|use)s? of "
)


class Antecedents:
    """Follows what a response is talking about, sentence by sentence."""

    def __init__(self, question: str | None, topic: str | None) -> None:
        self._topic = topic
        self._subject: str | None = None
        self._previous = question

    def resolve(self, sentence: str) -> str:
        pronoun = _PRONOUN.match(sentence)
        if pronoun and not _EMPTY_IT.match(sentence, len(pronoun["opening"] or "")):
            name = self._subject or (None if self._previous else self._topic)
            if name:
                ending = "'s" if pronoun["owner"] else " is" if pronoun["is"] else ""
                return upper_first((pronoun["opening"] or "") + lower_first(name) + ending + sentence[pronoun.end() :])
        elif not _DEMONSTRATIVE.match(sentence):
            self._follow(sentence)
            return sentence
        context = self._subject or self._previous
        return f"{upper_first(context.rstrip('.'))}: {lower_first(sentence)}" if context else sentence

    def _follow(self, sentence: str) -> None:
        name = subject(sentence)
        if not name or not re.fullmatch(r"(?i)there|it|you|we|i", name):
            self._subject = name and re.sub(r" \([^()]*\)$", "", _ASPECT_OF.sub("", name))
            self._previous = sentence
