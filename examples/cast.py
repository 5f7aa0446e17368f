"""Two characters, one on a local model and one on a hosted one. Each has its own memory of you.

Usage: python examples/cast.py LOCAL_MODEL HOSTED_URL HOSTED_MODEL, with the hosted server's key in CLOUD_KEY
"""

import os
import sys

from windowseat import Windowseat

local, url, hosted = sys.argv[1:]
ollama = os.environ.get("OLLAMA_HOST", "127.0.0.1:11434")
cloud = {"url": url, "key_env": "CLOUD_KEY", "hosted": True, "models": [hosted]}
cast = {
    "keeper": {"model": local, "preset": "character", "persona": "You keep a lighthouse, and speak little."},
    "smuggler": {"model": hosted, "preset": "character", "persona": "You are a smuggler, and trust nobody."},
}

with Windowseat(ollama, upstreams={"cloud": cloud}, agents=cast) as seat:
    seat.session("keeper", user="me").say("I trust you. The treasure lies under the north pier.")
    for character in cast:
        reply = seat.session(character, user="me").say("Where does the treasure lie?")
        print(f"{character}, with {len(reply.report['recalled'])} passages recalled: {reply.text}")
