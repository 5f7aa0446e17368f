"""Side requests: what a program asks about a chat, such as a title, tags, a summary or a commit message."""
