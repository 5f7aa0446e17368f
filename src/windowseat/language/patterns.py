"""What is told by fixed wording, and not by the reader."""

import re

reports_error = re.compile(
    r"(?:error|exception)s?\b|\b(?:fail(?:s|ed|ure)?|fatal|panic|traceback|denied|refused|not found|timed? ?out|invalid"
    r"|critical|warn(?:ing)?)\b|오류|에러|실패|예외|거부|경고",
    re.IGNORECASE,
).search
