from command_line import command, seen_photos  # noqa: F401
