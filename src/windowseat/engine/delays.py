"""Why a request waited for its first token, in plain words. A cause is named only if the trace shows it."""

from collections.abc import Sequence

from windowseat.conversation import Json
from windowseat.engine.trace import Trace

NOISE = 0.25  # seconds. Less is the network and the server's own overhead, and counts as reading.
NOTICEABLE_SHARE = 0.1  # of a prompt. Two counts of the same text differ by less.
OLLAMAS_TIMINGS = ("total_duration", "load_duration", "prompt_eval_duration", "eval_duration")  # in nanoseconds

Cause = tuple[str, str]  # its name, and a sentence

SEARCH = "Search", "Windowseat searched its memory for what to recall."
FITTING = "Fitting", "Windowseat chose what to keep of the history."
LOAD = "Model load", "The server had to load the model."
SETUP = "Setup", "Windowseat asked the server about the model and counted the prompt, and the server got ready."
QUEUE = "Queue", "The server was busy with another request."
UNSEEN_QUEUE = "Queue", "The server was slow to begin. It may have been busy with another program's request."
WRITING = "Writing", "The model wrote before anything could be shown, as for a tool call or hidden reasoning."
UNTIMED = " The server gave no timings, so any other wait on its side counts here too."
WARMING = " It was still reading that in advance when this request came."


def delays_of(trace: Trace, earlier: Sequence[Trace]) -> list[Json]:
    """The parts of an ended request's wait, the longest first. They add up to the whole, even if no token came."""
    on_server = trace.spent.get("server", 0)
    behind_ours = max((_seconds_behind(other, trace) for other in earlier), default=0)
    is_timed = all(isinstance(trace.timings.get(name), int) for name in OLLAMAS_TIMINGS)
    if is_timed:
        setup, queue, writing = _as_timed(on_server, *(trace.timings[name] / 1e9 for name in OLLAMAS_TIMINGS))
    else:
        queue = min(behind_ours, on_server)
        setup = on_server - queue if trace.is_cold else 0
        writing = 0
    if queue < NOISE or (trace.met_warm_up and not behind_ours):  # the warm-up was reading this very prompt
        queue = 0
    if writing < NOISE:
        writing = 0

    seconds = {
        LOAD if trace.is_cold else SETUP: trace.spent.get("model", 0) + setup,
        SEARCH: trace.spent.get("recall", 0),
        FITTING: trace.spent.get("fitting", 0),
        QUEUE if behind_ours else UNSEEN_QUEUE: queue,
        WRITING: writing,
    }
    if on_server:
        name, why = _reading(trace)
        seconds[name, why if is_timed else why + UNTIMED] = on_server - setup - queue - writing
    delays = [{"cause": cause, "why": why, "seconds": spent} for (cause, why), spent in seconds.items() if spent > 0]
    return sorted(delays, key=lambda delay: -delay["seconds"])


def _as_timed(waited: float, total: float, load: float, reading: float, writing: float) -> tuple[float, float, float]:
    """How much of the wait was a load, a queue and writing. The queue is what Ollama's timings leave unexplained."""
    left = max(waited - load - reading, 0)
    queue = min(max(total - load - reading - writing, 0), left)
    return min(load, waited), queue, left - queue


def _seconds_behind(other: Trace, trace: Trace) -> float:
    """For how long a request that had the model first held this one up."""
    if other.model_id != trace.model_id or "server" not in other.entered or "server" not in trace.entered:
        return 0
    sent = trace.entered["server"]
    until = trace.arrived + (trace.waited or 0)
    released = other.entered.get("storing") or other.ended or float("inf")
    ran_beside = "reply" in trace.entered and released > until + NOISE
    return 0 if ran_beside or other.entered["server"] > sent else max(min(released, until) - sent, 0)


def _reading(trace: Trace) -> Cause:
    """Why the server had to read what it read."""
    tokens = trace.full_report["tokens"]
    epoch = trace.full_report["epoch"]
    prompt = tokens["prompt"]
    recalled = tokens["recall"]
    uncached = prompt if trace.is_cold or trace.uncached is None else trace.uncached
    afresh = uncached if trace.afresh is None else trace.afresh
    noticeable = NOTICEABLE_SHARE * prompt
    amount = f"all {prompt:,} tokens" if uncached > prompt - noticeable else f"about {uncached:,} of {prompt:,} tokens"
    warming = WARMING if trace.met_warm_up else ""

    if not trace.is_first:
        if trace.is_cold:
            return "Re-read", f"A model that was just loaded has no cache, so the server read {amount} again."
        if trace.is_displaced:
            cause = "Another request used the model since this chat's last turn"
            return "Re-read", f"{cause}, so the server had to read {amount} again.{warming}"
        if epoch["new"] and uncached > afresh - noticeable:
            cause = "a compaction condensed older turns" if epoch["reason"] == "compaction" else epoch["reason"]
            return "Re-read", f"The start of the prompt changed, because {cause}. The server read {amount}.{warming}"
        if uncached > afresh + noticeable:
            return "Re-read", f"The server's cache had lost part of this chat, so it read {amount}.{warming}"
    if not trace.is_step and recalled > uncached / 2 and recalled <= uncached + noticeable:
        part = f"{recalled:,}" if recalled < uncached else "nearly all"  # the two are counted apart
        return "Recall", f"The server read {amount}, of which {part} were recalled."
    if trace.is_first and uncached > prompt / 2:
        return "First reading", f"This {'chat' if trace.place else 'prompt'} was new to the model, so it read {amount}."
    return "New text", f"The server read {amount}, and had the rest cached.{warming}"
