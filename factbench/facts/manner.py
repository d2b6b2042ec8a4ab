"""Tells what a response asserts from its manner: preambles, abstentions and asides."""

import re
from typing import Literal

from factbench.text.grammar import main_verb, upper_first
from factbench.text.quantities import quantities

_GIVEN = r"(?:(?:provided|given|above|available|following|supplied|retrieved) )?"
_DOCUMENT = (
    rf"{_GIVEN}(?:contexts?|texts?|passages?|snippets?|documents?|sources?|articles?|excerpts?|information|search results)"
    r"(?: (?:provided|given|above|available|you (?:have )?provided))?"
)
_PREAMBLE = re.compile(
    rf"""(?ix)^(?:
      (?:final\ |short\ )?(?:answer|response|summary|note|tl;dr|assistant)\ ?:
    | (?:sure|certainly|of\ course|okay|ok|absolutely|great\ question|good\ question|hello|hi)(?:\ thing)?(?:[,.!:]|$)
    | (?:here|below)(?:\ is|'s|\ are)\ (?:an?|the|my|your|some)\ (?:[\w'-]+\ ){{0,3}}?
      (?:answers?|summary|response|overview|explanation|breakdown|information|points|version|bio|biography|findings)\b[^:]*(?::|$)
    | (?:based\ on|according\ to|as\ per|from|in|given)\ (?:(?:the|this)\ {_DOCUMENT.replace(" ", "[ ]")}
      |my\ (?:\w+\ )?(?:knowledge|understanding|training\ data)|the\ context\ of\ (?:your|the)\ question)\ ?[,:]
    | (?:the|this)\ {_DOCUMENT.replace(" ", "[ ]")}\ (?:also\ )?(?:states|says|mentions|indicates|suggests|explains|notes)\ that
    | (?:it(?:\ is|'s)\ (?:also\ )?(?:important|essential|crucial|worth)\ (?:to\ )?(?:note|noting|remember|mention|mentioning)
      |it\ should\ be\ noted|please\ note|note|keep\ in\ mind)\ that
    | (?:however|additionally|furthermore|moreover|also|overall|therefore|thus|finally|unfortunately|specifically
      |in\ (?:summary|conclusion|short|addition|other\ words|simple\ terms)|to\ summari[sz]e|as\ an\ ai(?:\ [\w ]+)?),
    )\ *"""
)
_TELL = r"(?:say|said|mention|specif|defin|describ|provid|stat|contain|address|discuss|includ|giv|explain|cover|answer|list|offer|found)"
_ABSTENTION = re.compile(
    rf"""(?ix)
      \b(?:the|this|these|your)\ (?:{_DOCUMENT.replace(" ", "[ ]")}|guidelines?|notes?|records?|label|leaflet)
      \ (?:does|do|did)(?:\ not|n't)\ (?:\w+ly\ )?{_TELL}
    | \bnot\ (?:\w+ly\ )?{_TELL}\w*\ (?:in|by|within)\ (?:the|this)\ {_DOCUMENT.replace(" ", "[ ]")}
    | \b(?:no|not\ enough|insufficient)\ (?:\w+\ )?(?:information|mention|details)\b.*\b(?:to\ answer|(?:in|within)\ the\ {_DOCUMENT.replace(" ", "[ ]")})
    | \bI\ (?:really\ )?(?:cannot|can't|can\ not|could\ not|couldn't|do\ not|don't|did\ not|didn't|won't|have\ no|apologi[sz]e|would\ need|need\ more)\b
    | \bI(?:\ am|'m|\ was)\ (?:sorry|afraid|unable|not\ (?:able|sure|aware|familiar|certain))
    | ^(?:sorry|unknown|n/a|no\ answer|not\ enough\ information|insufficient\ information|(?:unable\ to|cannot)\ answer(?:\ \w+)*)\W*$
    """
)
_ASIDE = re.compile(
    r"""(?ix)
      ^(?:(?:as\ always|for\ [^,]{3,70}|if\ (?:you|in\ doubt)[^,]{0,120}),\ )?
      (?:please\ |always\ |you\ should\ (?:always\ )?|be\ sure\ to\ |I(?:\ would|'d)?\ (?:recommend|suggest)\ 
        |it(?:\ is|'s)\ (?:\w+\ ){1,2}to\ (?:always\ )?)*
      (?:consult|(?:talk|speak|check|discuss)\w*\ (?:\w+\ ){0,3}?(?:to|with)\ (?:an?|your)|(?:ask|see|contact)\ (?:an?|your)\ 
        |seek\w*\ (?:\w+\ ){0,2}advice|refer\ to|follow\ your\ (?:doctor|health)|let\ me\ know|feel\ free|provide\ (?:it|more))
    | ^(?:\w+\ )?(?:further|more|additional|future)\ (?:\w+\ )?(?:research|stud(?:y|ies)|investigations?|trials|work)
      \ (?:is|are|will\ be|may\ be)\ (?:still\ )?(?:needed|required|necessary|warranted)
    | ^(?:I\ hope|hope\ (?:this|that)|thanks?\b|(?:can|could|would)\ you\b|do\ you\ (?:have|want|need)|is\ there\ anything)
    | ^if\ you\ (?:have|need|can\ provide|could\ provide|provide)\ (?:any\ )?(?:more|further|other|additional)\ (?:context|information|questions|details)
    | ^I(?:\ am|'m|'d\ be|'ll|\ will|\ would\ be)\ (?:an?\ (?:\w+\ ){0,2}(?:AI|assistant|model)|not\ a\ |happy|glad|here\ to|open\ to|do\ my\ best|try)
    | \b(?:not|no)\ (?:a\ |be\ (?:considered|taken)\ (?:as\ )?)?(?:substitute\ for\ |replace\ )?(?:professional\ )?medical\ advice
    """
)
_CLAUSE = re.compile(
    r"(; (?:however, )?|,? (?:but|although|because|though) |, (?:and|as|since|so|therefore|however|yet),? | [—–] |: )"
)


def without_preamble(text: str) -> str:
    while match := _PREAMBLE.match(text):
        if text.lower().startswith(("here", "below")) and any(quantity.is_dose for quantity in quantities(match[0])):
            break
        text = upper_first(text[match.end() :])
    return text


def _kind(text: str) -> Literal["abstention", "aside"] | None:
    if _ABSTENTION.search(text):
        return "abstention"
    return "aside" if _ASIDE.search(text) and not any(quantity.is_dose for quantity in quantities(text)) else None


def assertion(sentence: str) -> tuple[str, Literal["abstention", "aside"] | None]:
    """What a sentence asserts, if anything, and what kind of remark was taken out of it."""
    parts = _CLAUSE.split(sentence)
    clauses = [without_preamble(clause) for clause in parts[::2]]
    kinds = [_kind(clause) for clause in clauses]
    if not any(kinds):
        return sentence, None
    kept = ""
    for index, (clause, kind) in enumerate(zip(clauses, kinds, strict=True)):
        continues = bool(kept) and not kinds[index - 1]
        # In "Consult a doctor, as it causes bleeding" the claim stands; the tail of a list does not.
        if not kind and (
            continues or main_verb(clause) or quantities(clause) or re.match("(?i)take|avoid|stop|use|do not", clause)
        ):
            kept += parts[2 * index - 1] + parts[2 * index] if continues else "; " * bool(kept) + upper_first(clause)
    return kept and kept.rstrip(".") + ".", "abstention" if "abstention" in kinds else "aside"
