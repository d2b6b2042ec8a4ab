"""Makes a sentence that opens with a pronoun stand alone."""

import re

from factbench.text.grammar import lower_first, main_verb, subject, upper_first

_PRONOUN = re.compile(
    r"""(?ix)^(?P<opening>(?:in|by|as|at|for|when|once|if|after|during|although|while)\b[^,]{0,60},[ ])?
    (?:(?P<owner>its|their|his|her)|(?P<is>it's)|it|they|he|she
      |th(?:is|ese)[ ](?:drug|medication|medicine|agent|disease|disorder|condition|syndrome|vaccine|tool|method
        |technique|algorithm|project|database|compound)s?(?=[ ](?:\w+s|\w+ed|are|can|may|have|also)\b)
    )(?=[ ])"""
)
# In these, "it" stands for nothing.
_EMPTY_IT = re.compile(
    r"""(?ix)it(?:'s|[ ]is|[ ]was|[ ]has[ ]been|[ ](?:can|may|should)[ ]be|[ ]remains)[ ](?:\w+[ ]){0,2}?
      (?:(?:thought|believed|known|shown|found|suggested|reported|estimated|recommended|noted|clear|unclear|unknown
        |likely|possible|important|hypothesi[sz]ed|proposed|understood|said|concluded)[ ](?:that|whether|how|why|if)
      |(?:important|essential|crucial|possible|necessary|best|advisable|recommended|difficult)[ ]to)\b
    |it[ ](?:seems|appears)[ ]that"""
)
_DEMONSTRATIVE = re.compile(
    r"(?i)(?:this|these|that|such)\b(?! (?:study|trial|paper|article|review|research|patient|work|report|case))"
    r"(?: (?P<noun>[a-z]+))?"
)
_ASPECT_OF = re.compile(
    r"(?i)^the (?:\w+ )?(?:aim|goal|purpose|role|function|basis|(?:mechanism|mode) of action|mechanism|effect"
    r"|use)s? of "
)
_LABEL = re.compile(r"[^:]{2,60}: ")


class Antecedents:
    """Follows what a response is talking about, sentence by sentence."""

    def __init__(self, question: str | None, topic: str | None) -> None:
        self._previous = question
        self._subject = None if question else topic

    def resolve(self, sentence: str) -> str:
        pronoun, demonstrative = _PRONOUN.match(sentence), _DEMONSTRATIVE.match(sentence)
        if pronoun and _EMPTY_IT.match(sentence, len(pronoun["opening"] or "")):
            return sentence
        if pronoun and self._subject:
            ending = "'s" if pronoun["owner"] else " is" if pronoun["is"] else ""
            name = lower_first(self._subject) + ending
            return upper_first((pronoun["opening"] or "") + name + sentence[pronoun.end() :])
        if demonstrative and (name := self._named(demonstrative["noun"])):
            return upper_first(name + sentence[demonstrative.end() :])
        if not (pronoun or demonstrative):
            self._follow(sentence)
        elif context := self._subject or self._previous:
            return f"{upper_first(context.rstrip('.'))}: {lower_first(sentence)}"
        return sentence

    def _named(self, noun: str | None) -> str:
        """For "this gene", the "the LMNA gene" of the sentence before."""
        found = noun and re.findall(rf"(?:[Tt]he )?\b\w*[A-Z0-9][A-Z0-9][\w-]* {noun}\b", self._previous or "")
        return found[-1] if found else ""

    def _follow(self, sentence: str) -> None:
        name, label = subject(sentence), _LABEL.match(sentence)
        if label and not main_verb(label[0]) and (not name or re.fullmatch("(?i)it|they|this|these", name)):
            name = label[0][:-2]
        if not name or not re.fullmatch(r"(?i)there|here|you|we|i|examples|some|(?:some )?studies|research", name):
            self._subject = name and re.sub(r" \([^()]*\)$", "", _ASPECT_OF.sub("", name))
            self._previous = sentence
