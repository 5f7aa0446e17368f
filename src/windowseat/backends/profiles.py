"""What a model does that its server does not tell."""

import re
from dataclasses import dataclass, field

from windowseat.tokens import ImageCost


@dataclass(frozen=True)
class Profile:
    """One family's quirks."""

    image: ImageCost = field(default_factory=ImageCost)
    opens_think: bool = False  # its usual template ends the prompt with <think>


LONGEST_NAME = 256  # it comes from the client, and bounds the patterns' work
BY_RESOLUTION = ImageCost(least=1024, most=4096)

# The first pattern found in "architecture name" wins.
PROFILES = {
    r"gemma3": Profile(ImageCost(least=260, most=260)),
    r"qwen3[._]?5": Profile(BY_RESOLUTION, opens_think=True),
    r"qwen[\d._]*-?vl": Profile(BY_RESOLUTION),
    r"qwq|r1-distill": Profile(opens_think=True),
}

THINKS = re.compile(r"qwen3(?!.*(?:instruct|coder))|qwq|deepseek-r1|r1-distill|gpt-?oss|magistral|thinking|reasoning")


def thinks_by_name(name: str) -> bool:
    """Whether the model thinks unless it is told not to, for a server that does not tell."""
    return bool(THINKS.search(name[-LONGEST_NAME:].lower()))


def profile_of(architecture: str, name: str) -> Profile:
    label = f"{architecture} {name}".lower()
    return next((profile for pattern, profile in PROFILES.items() if re.search(pattern, label)), Profile())
