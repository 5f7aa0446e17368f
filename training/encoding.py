"""The encoder that the reader is trained on."""

from windowseat import encoder
from windowseat.settings import Settings


def default_encoder():
    """A function from texts to their vectors, which encodes each text once."""
    model, known = encoder.load(Settings.model_fields["embedder"].default, print), {}

    def embed(texts):
        new = [text for text in dict.fromkeys(texts) if text not in known]
        known.update(zip(new, model(new), strict=True))
        return {text: known[text] for text in texts}

    return embed
