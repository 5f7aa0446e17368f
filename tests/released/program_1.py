"""A program written against the first release. It must keep working as it is."""

import sys

from windowseat import ContextOverflow, NotFound, Windowseat, fit

upstream, model, folder = sys.argv[1:]

chat = [{"role": ("user", "assistant")[at % 2], "content": f"The tide is at {at} feet."} for at in range(601)]
fitted = fit([{"role": "user", "content": "Never moor at pier 9."}, *chat[1:]], window=2048)
assert "pier 9" in fitted.messages[0]["content"] and fitted.options["num_ctx"] == 2048
assert fitted.report["notes"][0]["sources"] == [0]
try:
    fit([{"role": "user", "content": "word " * 9000}], window=2048)
except ContextOverflow as overflow:
    assert overflow.needed > overflow.window
else:
    raise AssertionError("it fitted")

with Windowseat(upstream, data_dir=folder, window=2048, embedder="none") as seat:
    session, memory = seat.session(model, user="ana"), seat.memory("ana")
    assert session.say("I live in Busan.").text == "Aye."
    session.say("The periwinkle sail is torn.")
    (fact,) = memory.facts()
    assert (fact["kind"], fact["text"], fact["source"]["origin"]) == ("fact", "I live in Busan.", "chat")
    assert memory.correct(fact["id"], "I live in Ulsan.") == memory.facts()[0]
    pin = memory.pin("The gate code is 4471.")
    assert memory.pins() == [pin] and memory.forget(pin["id"]) == {"items": 1, "messages": 0}
    hit = next(hit for hit in memory.search("periwinkle") if "periwinkle" in hit["text"])
    assert memory.forget(hit["id"]) == {"items": 0, "messages": 2}
    try:
        memory.forget(hit["id"])
    except NotFound:
        export = memory.export()
    assert export["version"] == 1 and "periwinkle" not in str(export)
    memory.erase()
    assert memory.export()["scopes"] == []
print("It works.")
