"""The few things that are told by fixed wording, and not by the reader."""

import re

reports_error = re.compile(
    r"(?:error|exception)s?\b|\b(?:fail(?:s|ed|ure)?|fatal|panic|traceback|denied|refused|not found|timed? ?out|invalid"
    r"|critical|warn(?:ing)?)\b|오류|에러|실패|예외|거부|경고",
    re.IGNORECASE,
).search
opens_role_play = re.compile(
    r"(?:^|let['’]?s (?:\w+ ){0,2}|we(?:'re| are|'ll| will|'re going to) |want to )role[- ]?play"
    r"|\bstay in character|\blet['’]?s pretend"
    r"|\byou(?:'re| are) (?:a|the|my|our) (?:dm|gm|dungeon master|game master)\b"
    r"|(?:역할극|상황극|롤플레[이잉])[을를]? ?(?:하자|할래|해 ?보자|해 ?줘|시작)",
    re.IGNORECASE,
).search
