"""A house, and requests in the shape that Home Assistant's Ollama integration gives them. The words are our own."""

from support.chats import tool

ROOMS = ("Attic", "Bedroom", "Hall", "Kitchen", "Office", "Porch")
KINDS = {"lamp": "light", "fan": "fan", "socket": "switch", "speaker": "media_player", "door": "lock"}
PERSONA = "You are the voice of a smart home.\nTell the truth about the world.\nSpeak plainly, and keep it short.\n"
CONTROL = (
    "To work a device, always call a tool. Turning a lock on locks it, and turning it off unlocks it. "
    "For one device give its name and its domain, and for a room give the room's name and a domain."
)
LIVE = """You can tell the present state of the home with the tool `GetLiveContext`. Never say that you cannot.
If the user asks whether a device exists, such as a lamp in the bedroom: Answer
from the overview below.
If the user asks for a state, a value or a mode, such as whether the door is locked:
    1.  See that this needs live data.
    2.  Call `GetLiveContext`, which tells temperatures, locks and the like.
    3.  Answer from what it returns.
For all that is not about the home: Answer from what you know.
"""
OVERVIEW = "The rooms and the devices of this home:"

_TEXT, _NUMBER = {"type": "string"}, {"type": "integer", "minimum": 0, "maximum": 100}
_CLASSES = ["awning", "blind", "curtain", "door", "garage", "gate", "outlet", "shutter", "speaker", "switch", "tv"]
_TARGET = {"name": _TEXT, "area": _TEXT, "floor": _TEXT, "domain": {"type": "array", "items": _TEXT}}
_OF_CLASS = _TARGET | {"device_class": {"type": "array", "items": {"type": "string", "enum": _CLASSES}}}
TOOLS = [
    tool("HassTurnOn", "Switches on, opens or locks a device.", **_OF_CLASS),
    tool("HassTurnOff", "Switches off, closes or unlocks a device.", **_OF_CLASS),
    tool("HassLightSet", "Sets a light's brightness or colour.", **_TARGET, color=_TEXT, brightness=_NUMBER),
    tool("HassFanSetSpeed", "Sets a fan's speed.", **_TARGET, percentage=_NUMBER),
    tool("HassSetVolume", "Sets a player's volume.", **_TARGET, volume_level=_NUMBER),
    *(
        tool(f"HassMedia{action}", f"{action}, on a media player.", **_TARGET)
        for action in ("Pause", "Unpause", "Next", "Previous")
    ),
    *(
        tool(f"Hass{action}Timer", f"{action} a timer.", name=_TEXT, hours=_NUMBER, minutes=_NUMBER, seconds=_NUMBER)
        for action in ("Start", "Cancel", "Increase", "Decrease", "Pause", "Unpause")
    ),
    tool("HassBroadcast", "Speaks a message in every room.", message=_TEXT),
    tool("HassListAddItem", "Adds an item to a list.", item=_TEXT, name=_TEXT),
]


def states(command):
    """Each command switches another device."""
    devices = [(room, kind) for room in ROOMS for kind in KINDS]
    switched = {devices[n * 7 % len(devices)] for n in range(command)}
    return [(room, kind, "on" if (room, kind) in switched else "off") for room, kind in devices]


def clock(command):
    return f"The time is 10:{command:02}:07. The date is 2030-03-14.\n"


def _overview(command=None):
    entries = (
        f"- names: {room} {kind}\n  domain: {KINDS[kind]}\n"
        + ("" if command is None else f"  state: '{state}'\n")
        + f"  areas: {room}\n"
        for room, kind, state in states(command or 0)
    )
    return f"{OVERVIEW}\n{''.join(entries)}"


def _satellite(command):
    return f"You are in area {ROOMS[command % 3]}, so a command that names no room is meant for this one."


def with_states(command):
    """Older releases: the clock first, and every device's state."""
    return "\n".join([clock(command) + PERSONA, CONTROL, _satellite(0), _overview(command)])


def with_clock(command):
    """Later ones: the states come from a tool, and the clock is last. Here three satellites take turns."""
    return "\n".join([PERSONA, CONTROL, _satellite(command), LIVE, _overview(), clock(command)])
