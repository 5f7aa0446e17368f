"""Why a request waited for its first token, in plain words."""

from collections.abc import Iterable

from windowseat.conversation import Json
from windowseat.engine.trace import Trace
from windowseat.fitting import Report

LEAST_LOAD = 0.5  # seconds. A model that is loaded already answers sooner.
NOISE = 0.25  # seconds. Less is the network and the server's own overhead, and counts as reading.
OLLAMAS_TIMINGS = ("total_duration", "load_duration", "prompt_eval_duration", "eval_duration")  # in nanoseconds

Cause = tuple[str, str]  # its name, and a sentence

SEARCH = "Search", "Windowseat searched its memory for what to recall."
FITTING = "Fitting", "Windowseat chose what to keep of the history."
LOAD = "Model load", "The server had to load the model, or was slow to answer about it."
SETUP = "Setup", "Windowseat asked the server about the model, and counted the prompt."
QUEUE = "Queue", "The server was busy with another request."
WRITING = "Writing", "The model wrote before anything could be shown, as for a tool call or hidden reasoning."
UNTIMED = " The server gave no timings, so any other wait on its side counts here too."


def delays_of(trace: Trace, told: Json, others: Iterable[Trace]) -> list[Json]:
    """The longest first. They add up to the whole wait. `told` is what the server said at the reply's end."""
    progress, sent = trace.progress, trace.progress.sent
    if not (sent and trace.began and trace.report):
        return []
    own, waited = progress.seconds, trace.began - sent
    timings = [told[name] / 1e9 for name in OLLAMAS_TIMINGS if isinstance(told.get(name), int)]
    if is_timed := len(timings) == len(OLLAMAS_TIMINGS):
        load, queue, writing = _as_told(waited, *timings)
    else:
        ahead = (other.ended - sent for other in others if other.ended and _is_ahead(other, trace))
        load, queue, writing = 0.0, max(ahead, default=0.0), 0.0
    queue, writing = (spent if spent >= NOISE else 0 for spent in (queue, writing))
    loading = max(sent - progress.arrived - sum(own.values()), 0) + load
    name, why = _reading(trace, trace.report, is_cold=loading >= LEAST_LOAD)
    seconds = {
        LOAD if loading >= LEAST_LOAD else SETUP: loading,
        SEARCH: own["recall"],
        FITTING: own["fitting"],
        QUEUE: queue,
        WRITING: writing,
        (name, why if is_timed else why + UNTIMED): waited - load - queue - writing,
    }
    found = [{"cause": cause, "why": why, "seconds": spent} for (cause, why), spent in seconds.items() if spent > 0]
    return sorted(found, key=lambda delay: -delay["seconds"])


def _as_told(waited: float, total: float, load: float, reading: float, writing: float) -> tuple[float, float, float]:
    """How much of the wait was a load, a queue and writing. The queue is what Ollama's timings leave unexplained."""
    left = max(waited - load - reading, 0)
    queue = min(max(total - load - reading - writing, 0), left)
    return min(load, waited), queue, left - queue


def _is_ahead(other: Trace, trace: Trace) -> bool:
    """It had the model first, and this reply began only once it was through."""
    moments = [other.progress.sent, trace.progress.sent, other.ended, trace.began]
    known = [moment for moment in moments if moment]
    return other.model_id == trace.model_id and len(known) == len(moments) and known == sorted(known)


def _reading(trace: Trace, report: Report, is_cold: bool) -> Cause:
    prompt, recalled = (report["tokens"][part] for part in ("prompt", "recall"))
    epoch, afresh = report["epoch"], trace.afresh
    if trace.is_first and recalled > prompt / 2:
        return "Recall", f"The server read {prompt:,} tokens, of which {recalled:,} were recalled."
    if trace.is_first:
        return "First reading", f"This chat was new to the model, so the server read all {prompt:,} tokens."
    if is_cold:
        return "Re-read", f"A model that was just loaded has no cache, so the server read all {prompt:,} tokens again."
    if trace.is_displaced:
        cause = "Another request used the model since this chat's last turn"
        return "Re-read", f"{cause}, so the server may have had to read all {prompt:,} tokens again."
    amount = "the tokens" if afresh is None else f"the {afresh:,} tokens"
    if epoch["new"]:
        cause = "older turns were condensed" if epoch["reason"] == "compaction" else epoch["reason"]
        return "Re-read", f"The start of the prompt changed, because {cause}. The server read {amount} from there on."
    if afresh and not trace.is_step and afresh / 2 < recalled <= afresh:
        return "Recall", f"The server read {afresh:,} new tokens, of which {recalled:,} were recalled."
    return "New text", f"The server read {amount} that differ from this chat's last prompt."
