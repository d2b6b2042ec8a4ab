"""Which facts speak of this patient, study or document, so that only the source can settle them."""

import re

from factbench.records import Response
from factbench.text.grammar import is_past, main_verb
from factbench.text.quantities import quantities

_THIS_CASE = re.compile(
    r"""(?ix)
      \b(?:the|this|these|our|that)\ (?:(?:present|current|same|new|\w+-year-old|male|female)\ )?
      (?:study|studies|trial|paper|article|review|report|survey|analysis|experiments?|cohort|authors?|researchers?
        |investigators|scientists|team|participants?|subjects|respondents|patients?|findings|results|note|document
        |(?:control|placebo|treatment|intervention)\ (?:group|arm))\b(?!\ of\ [a-z]+ology)
    | ^(?:we|our|you|your|he|she|his|her|pt|patient|researchers|participants|mrs?\.?|ms\.?)\b
    | \b\d+[ -](?:year|month|week|day)[ -]old\b | \b(?:on|at|upon|since|before)\ (?:admission|discharge|presentation|follow-up)\b
    | \b(?:was|were)\ (?:\w+ly\ |not\ )?(?:enrolled|recruited|randomi[sz]ed|assigned|included|excluded|admitted|discharged|given
        |started|stopped|held|prescribed|administered|followed|collected|measured|performed|conducted|analy[sz]ed|assessed|observed)\b
    | \b(?:took\ part|participated|underwent|complained\ of|presented\ with|denie[sd])\b
    | ^(?:methods?|results?|objectives?|design|setting|participants|plan|assessment|allergies|diagnos[ie]s|(?:\w+\ )?medications?):
    """
)
_ORDER = re.compile(
    r"(?i)^(?:take|give|start|continue|stop|hold|increase|decrease|reduce|resume|discontinue|follow[ -]up|return)\b"
)
_CLINICAL_NOTE = re.compile(
    r"(?i)\b(?:pt|hpi|pmh|nkda|y/?o|vitals|chief complaint|the patient|admitted (?:with|for|to)|discharge[d ]|\d+[ -]year[ -]old"
    r"|b\.?i\.?d|t\.?i\.?d|prn|q\d+h)\b|\b(?:meds|medications|allergies|plan|assessment):|^patient\b"
)
_NOTE_OPENING_CHARACTERS = 1500


def is_source_only(text: str, response: Response) -> bool:
    if not response.source and re.match(r"(?i)(?:he|she|his|her)\b", text):
        return False  # With no source, this is the person whom the question names.
    if _THIS_CASE.search(text):
        return True
    verb = main_verb(text)
    dosed = any(quantity.is_dose for quantity in quantities(text))
    if dosed and (not verb or _ORDER.match(text)):
        return True
    of_a_note = any(_CLINICAL_NOTE.search(passage.text, 0, _NOTE_OPENING_CHARACTERS) for passage in response.source[:3])
    return of_a_note and (not verb or is_past(verb[0]) or bool(_ORDER.match(text)))
