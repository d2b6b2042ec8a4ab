"""The probabilities at which a local judge supports or contradicts a fact."""

from pathlib import Path
from typing import Any

import yaml
from pydantic import Field, TypeAdapter, ValidationError

from factbench.errors import SetupError
from factbench.records import Label, Record, Verdict
from factbench.resources import CONF


class Thresholds(Record):
    support: float = Field(0.5, gt=0, le=1)
    contradict: float | None = Field(0.9, gt=0, le=1)  # Null where no value reaches the precision that it needs.

    def verdict(self, support: float, contradiction: float | None, **details: Any) -> Verdict:
        label: Label = "supported" if support >= self.support else "unverified"
        if self.contradict and contradiction and contradiction >= self.contradict:
            label = "contradicted"
        return Verdict(label=label, probability=support, contradiction=contradiction, **details)


def key(identity: dict[str, Any]) -> str:
    """Thresholds hold for one model with one prompt."""
    model = identity["model"]
    return " ".join(
        filter(None, [model["revision"] if model["id"] == "local" else model["id"], identity.get("prompt")])
    )


def fitted(identity: dict[str, Any], users_file: Path | None) -> Thresholds | None:
    for path in filter(None, [users_file, CONF / "thresholds.yaml"]):
        try:
            table = TypeAdapter(dict[str, Thresholds]).validate_python(yaml.safe_load(path.read_bytes()))
        except (OSError, yaml.YAMLError, ValidationError) as error:
            raise SetupError(
                f"{path} holds no thresholds, such as `factbench audit fit=true` writes: {error}"
            ) from None
        if key(identity) in table:
            return table[key(identity)]
    return None
