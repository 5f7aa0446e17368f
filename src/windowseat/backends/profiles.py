"""What a model does that its server does not tell."""

import re
from dataclasses import dataclass, field

from windowseat.tokens import ImageCost


@dataclass(frozen=True)
class Profile:
    image: ImageCost = field(default_factory=ImageCost)
    opens_think: bool = False  # its usual template ends the prompt with <think>


BY_RESOLUTION = ImageCost(least=1024, most=4096)

# The first pattern found in "architecture name" wins.
PROFILES = {
    r"gemma3": Profile(ImageCost(least=260, most=260)),
    r"qwen3[._]?5": Profile(BY_RESOLUTION, opens_think=True),
    r"qwen[\d._]*-?vl": Profile(BY_RESOLUTION),
    r"qwq|r1-distill": Profile(opens_think=True),
}


def profile_of(architecture: str, name: str) -> Profile:
    label = f"{architecture} {name}".lower()
    return next((profile for pattern, profile in PROFILES.items() if re.search(pattern, label)), Profile())
